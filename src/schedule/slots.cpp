#include "schedule/slots.h"

#include "kernel/verifier.h"

namespace fusible::detail {
namespace {

class SlotAssigner {
 public:
  SlotAssigner(const Graph& graph, const std::vector<Storage>& storage)
      : graph_(graph), storage_(storage), places_(storage.size()), last_read_(storage.size(), -1) {}

  Plan run(std::vector<Chain> chains) {
    for (std::int64_t step = 0; step < std::ssize(chains); ++step) {
      for (const std::int32_t entry : reads_of(chains[step])) last_read_[entry] = step;
    }
    for (std::int32_t entry = 0; entry < graph_.size(); ++entry) {
      if (graph_.entries[entry].is_data()) places_[entry] = new_slot({Plan::Slot::Source::item, entry, 0});
      if (storage_[entry].stored && graph_.entries[entry].bytes() == 0) places_[entry] = spare_or_fresh(0);
    }
    for (Chain& chain : chains) add_step(chain);
    for (std::int32_t entry = 0; entry < graph_.size(); ++entry) {
      if (storage_[entry].persists && !is_target(entry)) plan_.results.push_back({entry, places_[entry].id});
    }
    return std::move(plan_);
  }

 private:
  bool is_target(std::int32_t entry) const { return graph_.target && entry == graph_.size() - 1; }
  bool dies_now(std::int32_t entry) const {
    return storage_[entry].expendable && last_read_[entry] <= std::ssize(plan_.steps);
  }

  std::vector<std::int32_t> reads_of(const Chain& chain) const {
    std::vector<std::int32_t> entries;
    for (const Stage& stage : chain.stages)
      std::ranges::copy(entries_read(graph_, stage), std::back_inserter(entries));
    std::ranges::sort(entries);
    entries.erase(std::ranges::unique(entries).begin(), entries.end());
    return entries;
  }

  Place new_slot(const Plan::Slot& slot) {
    plan_.slots.push_back(slot);
    return {Place::Kind::buffer, static_cast<std::int32_t>(plan_.slots.size() - 1)};
  }

  Place spare_or_fresh(std::int64_t bytes) {
    const auto spare = spares_.find(bytes);
    return spare != spares_.end() ? spares_.extract(spare).mapped()
                                  : new_slot({Plan::Slot::Source::fresh, 0, bytes});
  }

  // A pass may overwrite an input that it alone reads, and only at the element that it is about to write.
  bool can_overwrite(const Chain& chain, const Stage& writer, std::int32_t output, std::int32_t input) const {
    const Graph::Entry& result = graph_.entries[output];
    const Graph::Entry& source = graph_.entries[input];
    if (writer.passes.size() != 1 || result.formula.is_whole() || source.bytes() != result.bytes() ||
        itemsize(source.dtype) != itemsize(result.dtype) || is_complex(source.dtype) != is_complex(result.dtype)) {
      return false;
    }
    const Access& written =
        *std::ranges::find(writer.passes[0].accesses, Place{Place::Kind::buffer, output}, &Access::place);
    const std::int64_t parts = is_complex(source.dtype) ? 2 : 1;
    for (const Stage& stage : chain.stages) {
      if (stage.is_matmul && std::ranges::count(entries_read(graph_, stage), input) > 0) return false;
      for (const Pass& pass : stage.passes) {
        for (const Access& read : pass.accesses) {
          if (read.written || read.place != Place{Place::Kind::buffer, input}) continue;
          if (&stage != &writer || read.table || read.strides != written.strides || read.offset < 0 ||
              read.offset >= parts)
            return false;
        }
      }
    }
    return true;
  }

  // An update may overwrite what it starts from if each of its reads of that is of the element that it is about to
  // write, or of one that it does not write at all.
  bool can_update_in_place(const Stage& stage, const Graph::Entry& update) const {
    const Place base{Place::Kind::buffer, update.inputs[0].entry};
    const std::int64_t parts = is_complex(update.dtype) ? 2 : 1;
    const auto elements_of = [&](const Pass& pass, const Access& access) {
      Layout layout{pass.extents, access.strides, access.offset / parts};
      for (std::int64_t& stride : layout.strides) stride /= parts;
      return layout;
    };
    for (const Pass& pass : std::span(stage.passes).first(stage.passes.size() - stage.gaps)) {
      const Layout written = elements_of(pass, *std::ranges::find(pass.accesses, true, &Access::written));
      for (const Access& access : pass.accesses) {
        if (access.place != base) continue;
        const Layout read = elements_of(pass, access);
        if (access.table || (read != written && may_overlap(read, update.inputs[0].layout))) return false;
      }
    }
    return true;
  }

  // Gives an update the buffer that it starts from, if it can, where its gaps are filled already.
  bool update_in_place(Stage& stage) {
    const Graph::Entry* update = stage.update(graph_);
    if (update == nullptr || stage.gaps == 0) return false;
    const std::int32_t base = update->inputs[0].entry;
    if (!dies_now(base) || !can_update_in_place(stage, *update)) return false;
    stage.passes.resize(stage.passes.size() - std::exchange(stage.gaps, 0));
    stage.ops.resize(stage.passes.size());
    places_[stage.outputs[0]] = places_[base];
    return true;
  }

  // A product of the chain that only this output needs, element for element, so that both can have one place.
  std::optional<std::int32_t> product_finished(const Chain& chain, const Stage& stage, std::int32_t output) const {
    if (!chain.has_product || stage.is_matmul) return std::nullopt;
    const std::vector<std::int32_t> reads = entries_read(graph_, stage);
    for (const Stage& earlier : std::span(chain.stages.data(), &stage)) {
      const std::int32_t product = earlier.outputs[0];
      const auto has_its_place = [&](std::int32_t other) { return places_[other] == places_[product]; };
      if (earlier.is_matmul && places_[product].kind == Place::Kind::temporary &&
          std::ranges::count(reads, product) > 0 && std::ranges::none_of(stage.outputs, has_its_place) &&
          can_overwrite(chain, stage, output, product))
        return product;
    }
    return std::nullopt;
  }

  // `dying` holds the inputs that this step reads last. One that is overwritten is taken out.
  Place place_output(const Chain& chain, const Stage& stage, std::int32_t output, std::vector<std::int32_t>& dying,
                     Kernel& kernel) {
    const std::int64_t bytes = graph_.entries[output].bytes();
    if (is_target(output)) return new_slot({Plan::Slot::Source::target, 0, 0});
    const std::optional<std::int32_t> finished = product_finished(chain, stage, output);
    if (dies_now(output) && chain.stages.size() > 1 && last_read_[output] >= 0) {
      if (finished) return places_[*finished];
      kernel.temporaries.push_back(bytes / chain.rows);
      return {Place::Kind::temporary, static_cast<std::int32_t>(kernel.temporaries.size() - 1)};
    }
    const auto input =
        std::ranges::find_if(dying, [&](std::int32_t entry) { return can_overwrite(chain, stage, output, entry); });
    if (input == dying.end() && finished) {
      kernel.temporaries[places_[*finished].id] = 0;
      return places_[*finished] = spare_or_fresh(bytes);
    }
    if (input == dying.end()) return spare_or_fresh(bytes);
    const Place place = places_[*input];
    dying.erase(input);
    return place;
  }

  void add_step(Chain& chain) {
    Plan::Step step;
    step.last_item = chain.stages.back().outputs.back();
    Kernel kernel{.rows = chain.rows, .passes = {}, .temporaries = {}};
    const bool is_in_place = update_in_place(chain.stages[0]);
    const Graph::Entry* update = chain.stages[0].update(graph_);
    step.is_update = update != nullptr;
    std::vector<std::int32_t> inputs = reads_of(chain);
    for (const Stage& stage : chain.stages) {
      for (const std::int32_t output : stage.outputs) std::erase(inputs, output);
    }
    std::vector<std::int32_t> dying;
    for (const std::int32_t input : inputs) {
      step.bytes_read += bytes_touched(chain, input);
      if (dies_now(input) && !(is_in_place && input == update->inputs[0].entry)) dying.push_back(input);
    }
    if (is_in_place) step.bytes_written = count(update->domain()) * itemsize(update->dtype);
    for (Stage& stage : chain.stages) {
      for (const std::int32_t output : stage.outputs) {
        if (is_in_place) continue;
        places_[output] = place_output(chain, stage, output, dying, kernel);
        if (places_[output].kind == Place::Kind::buffer) step.bytes_written += graph_.entries[output].bytes();
      }
      std::ranges::move(stage.ops, std::back_inserter(step.ops));
    }
    for (const std::int32_t input : dying) spares_.emplace(graph_.entries[input].bytes(), places_[input]);

    if (chain.stages[0].is_matmul && chain.stages[0].tiled(graph_) == nullptr) {
      step.work = product(chain.stages[0].outputs[0]);
    } else {
      for (Stage& stage : chain.stages) {
        if (const TiledProduct* tiled = stage.tiled(graph_))
          kernel.products.emplace_back(with_places(*tiled)).before = kernel.passes.size();
        for (Pass& pass : stage.passes) kernel.passes.push_back(with_places(std::move(pass)));
      }
      verify(kernel);
      step.work = std::move(kernel);
    }
    plan_.steps.push_back(std::move(step));
  }

  // The most that any one stream takes from the array.
  std::int64_t bytes_touched(const Chain& chain, std::int32_t entry) const {
    const auto distinct = [](const Shape& extents, const Dims& strides) {
      std::int64_t elements = 1;
      for (std::size_t axis = 0; axis < extents.size(); ++axis) elements *= strides[axis] != 0 ? extents[axis] : 1;
      return elements;
    };
    std::int64_t most = 0;
    for (const Stage& stage : chain.stages) {
      std::int64_t over_boxes = 0;
      for (const Pass& pass : stage.passes) {
        std::int64_t in_box = 0;
        for (const Access& access : pass.accesses) {
          if (access.place != Place{Place::Kind::buffer, entry}) continue;
          in_box = std::max(in_box, access.table ? count(pass.extents) : distinct(pass.extents, access.strides));
        }
        over_boxes += in_box;
      }
      most = std::max(most, std::min(over_boxes, count(graph_.entries[entry].shape)));
      for (const Graph::Input& input : graph_.entries[stage.outputs[0]].inputs) {
        if (stage.is_matmul && input.entry == entry)
          most = std::max(most, distinct(input.layout.shape, input.layout.strides));
      }
    }
    return most * itemsize(graph_.entries[entry].dtype);
  }

  Pass with_places(Pass pass) const {
    for (Access& access : pass.accesses) {
      if (access.place.kind == Place::Kind::buffer) access.place = places_[access.place.id];
    }
    return pass;
  }

  TiledProduct with_places(TiledProduct product) const {
    for (Place* place : product.places()) *place = places_[place->id];
    return product;
  }

  MatrixProduct product(std::int32_t output) const {
    const Graph::Entry& entry = graph_.entries[output];
    const auto factor = [&](const Graph::Input& input) {
      return MatrixProduct::Factor{places_[input.entry].id, input.layout};
    };
    return {entry.dtype, factor(entry.inputs[0]), factor(entry.inputs[1]), places_[output].id,
            entry.formula.code != 0};
  }

  const Graph& graph_;
  const std::vector<Storage>& storage_;
  Plan plan_;
  std::vector<Place> places_;
  std::vector<std::int64_t> last_read_;
  std::multimap<std::int64_t, Place> spares_;
};

}  // namespace

Plan assign_slots(const Graph& graph, const std::vector<Storage>& storage, std::vector<Chain> chains) {
  return SlotAssigner(graph, storage).run(std::move(chains));
}

}  // namespace fusible::detail
