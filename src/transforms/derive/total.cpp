#include "transforms/derive/total.h"

#include "ops/index/index_arrays.h"
#include "ops/view/views.h"

namespace fusible::detail {
namespace {

constexpr std::size_t most_views = 4;
constexpr std::int64_t small_share = 8;  // reads are kept apart while they are at most one part in this many
constexpr std::size_t most_tiles = 16;
constexpr std::size_t most_unmasked = 32;
constexpr std::int64_t most_slices = 64;  // more are quicker to add as they come

const std::vector<Index>* index_of(const AnyOp& view) {
  return view->as<Subscript>() != nullptr ? &view->as<Subscript>()->at : nullptr;
}

using Key = std::vector<std::int64_t>;

// Reads have the same key if they go through the same first view, or are lookups that one scatter can serve.
Key key_of(const Read& read) {
  if (read.views.empty()) {
    Key key{-1, static_cast<std::int64_t>(read.bounds)};
    for (const Array& index : read.indices) key.push_back(static_cast<std::int64_t>(index.dtype()));
    return key;
  }
  const AnyOp& view = read.views[0];
  Key key{index_of(view) != nullptr ? 0 : 1};
  if (index_of(view) == nullptr) {
    std::ranges::copy(view->name(), std::back_inserter(key));
    std::ranges::copy(*std::get<Dims*>(view->fields()[0].value), std::back_inserter(key));
    return key;
  }
  for (const Index& part : *index_of(view)) {
    key.push_back(static_cast<std::int64_t>(part.index()));
    if (const auto* position = std::get_if<std::int64_t>(&part)) key.push_back(*position);
    if (const auto* slice = std::get_if<Slice>(&part)) {
      key.insert(key.end(), {slice->start ? 1 : 0, slice->start.value_or(0), slice->stop ? 1 : 0,
                             slice->stop.value_or(0), slice->step});
    }
  }
  return key;
}

// Several cotangents as one, which has a mask if any of them does.
Derivative concatenated(const std::vector<Derivative>& parts, std::int64_t axis, bool with_mask) {
  Arrays values;
  Arrays masks;
  with_mask &= std::ranges::any_of(parts, [](const Derivative& part) { return part.mask.has_value(); });
  for (const Derivative& part : parts) {
    values.push_back(part.value);
    if (with_mask) masks.push_back(part.full_mask());
  }
  return {concat(values, axis), with_mask ? std::optional(concat(masks, axis)) : std::nullopt};
}

// Lookups in one table as one, with vectors for indices.
Read merged(std::span<const Read> reads, const Shape& table, bool with_mask) {
  const auto block = Shape(std::span<const std::int64_t>(table).subspan(reads[0].indices.size()));
  std::vector<Arrays> columns(reads[0].indices.size());
  std::vector<Derivative> cotangents;
  for (const Read& read : reads) {
    const Shape& shape = read.cotangent.value.shape();
    const auto leading = Shape(std::span<const std::int64_t>(shape).first(shape.size() - block.size()));
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const Array index =
          read.indices[i].shape() == leading ? read.indices[i] : broadcast_to(read.indices[i], leading);
      columns[i].push_back(leading.size() == 1 ? index : reshape(index, {count(leading)}));
    }
    cotangents.push_back(moved(read.cotangent, [&](const Array& x) {
      return leading.size() == 1 ? x : reshape(x, prepended(count(leading), block));
    }));
  }
  Read all{{}, {}, reads[0].bounds, concatenated(cotangents, 0, with_mask)};
  for (const Arrays& column : columns) all.indices.push_back(concat(column, 0));
  return all;
}

// The cotangent of an array that these slices cover exactly, in one piece or side by side along an axis. It needs
// no zeros and no writes.
std::optional<Derivative> tiled(const std::vector<Read>& slices, const Shape& shape, bool with_mask) {
  if (slices.size() > most_tiles || !is_fixed(shape) || count(shape) == 0) return std::nullopt;
  const Layout whole = dense(shape);
  std::map<std::int64_t, std::pair<Layout, const Derivative*>> tiles;
  for (const Read& slice : slices) {
    const Layout tile = indexed(whole, *index_of(slice.views[0]));
    if (!tiles.try_emplace(tile.offset, tile, &slice.cotangent).second) return std::nullopt;
  }
  const Layout& first = tiles.begin()->second.first;
  if (tiles.size() == 1 && count(first.shape) == count(shape) && is_contiguous(first))
    return moved(slices[0].cotangent, [&](const Array& x) { return x.shape() == shape ? x : reshape(x, shape); });
  if (first.shape.size() != shape.size() || first.shape == shape) return std::nullopt;
  const std::int64_t axis = std::ranges::mismatch(first.shape, shape).in1 - first.shape.begin();
  std::int64_t covered = 0;
  std::vector<Derivative> parts;
  for (auto& [offset, entry] : tiles) {
    auto& [tile, cotangent] = entry;
    if (tile.strides != whole.strides || offset != covered * whole.strides[axis]) return std::nullopt;
    covered += std::exchange(tile.shape[axis], shape[axis]);
    if (tile.shape != shape) return std::nullopt;
    parts.push_back(*cotangent);
  }
  return covered == shape[axis] ? std::optional(concatenated(parts, axis, with_mask)) : std::nullopt;
}

}  // namespace

std::vector<Index> as_view(std::vector<Index> index) {
  if (!has_ellipsis(index)) index.emplace_back(ellipsis);
  return index;
}

void Total::add(const Derivative& cotangent) {
  whole_ = whole_ ? combined(*whole_, cotangent) : cotangent;
  is_private_ = false;
}

void Total::add_private(const Derivative& cotangent) {
  const bool is_first = !whole_;
  add(cotangent);
  is_private_ = is_first;
}

// Reads wait only until they are as large as the value, which bounds their memory and pays for adding them.
void Total::add(Read read, const Array& model) {
  if (read.views.empty() && read.indices.empty()) return add(read.cotangent);
  const bool is_slice = read.indices.empty() && read.views.size() == 1 && index_of(read.views[0]) != nullptr;
  if (is_slice && is_private_) return add_slice(read);
  if (!model_) model_ = std::make_shared<const Array>(model);
  const Shape& shape = read.cotangent.value.shape();
  const bool can_wait = is_fixed(model.shape()) && is_fixed(shape);
  if (can_wait) elements_read_ += count(shape);
  if (!can_wait) settle();
  reads_.push_back(std::move(read));
  slices_ += is_slice ? 1 : 0;
  if (!can_wait || elements_read_ > count(model.shape()) || slices_ > most_slices) settle();
}

void Total::add(Gradient gradient, const Array& model) {
  if (gradient.whole) add(*gradient.whole);
  for (Read& read : gradient.reads) add(std::move(read), model);
}

std::optional<Derivative> Total::take() {
  settle();
  is_private_ = false;
  unmasked_.clear();
  return std::exchange(whole_, std::nullopt);
}

std::optional<Derivative> Total::take_private() {
  settle();
  if (whole_) writable();
  return take();
}

bool Total::reaches_all_of(const std::vector<Index>& index) {
  settle();
  return !unmasked_.empty() &&
         std::ranges::count(unmasked_, indexed(dense(whole_.value().value.shape()), index)) > 0;
}

Gradient Total::take_with_reads() {
  const auto is_near = [](const Read& read) { return read.views.size() < most_views; };
  const bool is_small = elements_read_ > 0 && elements_read_ <= count(model_->shape()) / small_share;
  std::vector<Read> reads;
  if (is_small && std::ranges::all_of(reads_, is_near)) reads.swap(reads_);
  return {take(), std::move(reads)};
}

// A sum that is private is written in place, so that a loop over elements does not copy the array for each.
Derivative& Total::writable() {
  Derivative& sum = whole_.value();
  if (!std::exchange(is_private_, true))
    sum = {copy(sum.value), sum.mask ? std::optional(copy(sum.full_mask())) : std::nullopt};
  return sum;
}

void Total::settle() {
  elements_read_ = 0;
  slices_ = 0;
  if (reads_.empty()) return;
  std::map<Key, std::vector<Read>> groups;
  for (Read& read : std::exchange(reads_, {})) groups[key_of(read)].push_back(std::move(read));
  const Array model = *std::exchange(model_, nullptr);
  std::vector<Read> slices;
  for (auto& [key, reads] : groups) {
    if (reads[0].views.empty()) {
      add_lookups(reads, model);
      continue;
    }
    const AnyOp view = reads[0].views[0];
    std::optional<Array> viewed;
    Total inner(needs_mask_);
    for (Read& read : reads) {
      read.views.erase(read.views.begin());
      const bool goes_on = !read.views.empty() || !read.indices.empty();
      if (goes_on && !viewed) viewed = apply({*view, std::array<Operand, 1>{model}});
      inner.add(std::move(read), viewed.value_or(model));
    }
    const Derivative cotangent = inner.take().value();
    if (index_of(view) != nullptr) {
      slices.push_back({{view}, {}, Bounds::check, cotangent});
    } else {
      add(view->backward({view, {model}}, 0, cotangent));
    }
  }
  if (!slices.empty()) add_slices(slices, model);
}

void Total::add_lookups(std::span<const Read> reads, const Array& model) {
  const Read all = reads.size() == 1 ? reads[0] : merged(reads, model.shape(), needs_mask_);
  if (whole_ && (is_private_ || !whole_->mask)) {
    if (!needs_mask_) whole_->mask.reset();
    const Derivative& sum = writable();
    scatter_in_place(Landing::adds, sum.value, all.cotangent.value, all.indices, all.bounds);
    if (sum.mask) scatter_in_place(Landing::adds, *sum.mask, all.cotangent.full_mask(), all.indices, all.bounds);
    return;
  }
  Step gather{any_op(Gather{all.bounds == Bounds::clamp}), {model}};
  gather.operands.insert(gather.operands.end(), all.indices.begin(), all.indices.end());
  std::vector<bool> active(gather.operands.size());
  active[0] = true;
  add(pull_back(gather, active, {all.cotangent}, needs_mask_ && (!whole_ || whole_->mask))[0].value());
}

void Total::add_slices(const std::vector<Read>& slices, const Array& model) {
  if (const std::optional<Derivative> all = tiled(slices, model.shape(), needs_mask_ && (!whole_ || whole_->mask)))
    return add(*all);
  if (!whole_) {
    add_private(
        {zeros_like(model), needs_mask_ ? std::optional(full_like(model, false, DType::boolean)) : std::nullopt});
  }
  for (const Read& slice : slices) add_slice(slice);
}

void Total::add_slice(const Read& slice) {
  if (!needs_mask_) whole_.value().mask.reset();
  const Derivative& sum = writable();
  const std::vector<Index> index = as_view(*index_of(slice.views[0]));
  const Derivative& part = slice.cotangent;
  sum.value[index].update(Op::add, part.value);
  if (sum.mask && part.mask) (*sum.mask)[index].update(Op::bitwise_or, *part.mask);
  if (!sum.mask || part.mask) return;
  sum.mask->set(index, true);
  if (is_fixed(sum.value.shape()) && unmasked_.size() < most_unmasked)
    unmasked_.push_back(indexed(dense(sum.value.shape()), index));
}

}  // namespace fusible::detail
