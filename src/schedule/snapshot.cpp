// The key is a list of words: the settings, whether it is stretched and has a target, the target's strides, then
// for each item its formula, a header, its shape and its inputs.
#include "schedule/snapshot.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t longest_stretched = 1 << 16;  // beyond this, planning costs little beside running

constexpr int most_linked_offsets = 32;  // a longer list is slower to search than a tree

constexpr std::int64_t has_target = 1;
constexpr std::int64_t is_stretched = 2;

struct Header {
  std::uint16_t dtype;
  std::uint16_t arity;
  Traits traits;
};

class Reader {
 public:
  explicit Reader(std::span<const std::int64_t> words) : rest_(words) {}
  bool done() const { return rest_.empty(); }
  std::int64_t word() { return take(1)[0]; }
  Dims dims() { return Dims(take(word())); }

 private:
  std::span<const std::int64_t> take(std::size_t size) {
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }
  std::span<const std::int64_t> rest_;
};

}  // namespace

void Snapshot::capture(const Request& request, std::int64_t settings, bool may_stretch) {
  words_.clear();
  updated_data_.clear();
  collect(request.roots);
  std::ranges::copy_if(updated_, std::back_inserter(updated_data_), &Node::is_data);
  if (!updated_data_.empty()) collect(request.roots);
  for (const Node* root : request.roots) {
    if (!root->is_data()) items_[root->mark.index].wanted = true;
  }

  length_ = may_stretch ? common_length() : 0;
  stretched_length_ =
      length_ > 0 ? static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(length_))) : 0;

  words_.push_back(settings);
  words_.push_back((request.target != nullptr ? has_target : 0) | (length_ > 0 ? is_stretched : 0));
  if (request.target != nullptr) write(request.target->strides);
  for (std::size_t index = 0; index < items_.size(); ++index) {
    const Item& item = items_[index];
    const Node& node = *item.node;
    const bool escapes = node.handle_count() > 0 || node.reader_count() > node.mark.visits;
    const bool is_whole = item.offset == 0 && items_[node.mark.index].next_offset < 0;
    // Memory that was taken over from another library may be aligned only for its own dtype.
    const bool is_own = node.is_data() && !node.is_shared() && !node.lent &&
                        std::bit_cast<std::uintptr_t>(node.buffer.data()) % 16 == 0;
    write(item, {.wanted = item.wanted,
                 .escapes = escapes,
                 .fused_before =
                     node.formula.is_fusible() && (node.fused_before || request.store_held) && !request.frugal,
                 .reusable = is_own && !escapes && is_whole && !request.spare_inputs});
  }
}

// A depth-first walk that lists each node after its inputs, and counts the edges into it.
void Snapshot::collect(std::span<Node* const> roots) {
  items_.clear();
  unlinked_.clear();
  updated_.clear();
  stack_.clear();
  walk_ = Node::new_walk();
  const auto enter = [&](Node& node) {
    if (node.mark.walk == walk_) return;
    node.mark = {walk_, -1, 0};
    if (!node.is_data()) stack_.emplace_back(&node, 0);
  };
  for (Node* root : roots) {
    enter(*root);
    while (!stack_.empty()) {
      auto& [node, next_input] = stack_.back();
      if (next_input == node->inputs().size()) {
        node->mark.index = static_cast<std::int32_t>(items_.size());
        items_.push_back({node, 0, -1});
        if (node->formula.is_update()) updated_.push_back(node->inputs()[0].input);
        stack_.pop_back();
        continue;
      }
      const Edge& edge = node->inputs()[next_input++];
      enter(*edge.input);
      edge.input->mark.visits += 1;
      if (edge.input->is_data()) data_item(*edge.input, bound_offset(edge));
    }
  }
}

// The part of a view's offset that is left out of the key.
std::int64_t Snapshot::bound_offset(const Edge& edge) const {
  const bool is_bound = edge.view && edge.input->is_data() && std::ranges::count(updated_data_, edge.input) == 0;
  return is_bound ? edge.view->offset : 0;
}

std::int32_t Snapshot::data_item(Node& node, std::int64_t offset) {
  std::int32_t* slot = &node.mark.index;
  for (int links = 1; *slot >= 0 && items_[*slot].offset != offset; ++links) {
    slot = links < most_linked_offsets ? &items_[*slot].next_offset
                                       : &unlinked_.try_emplace({&node, offset}, -1).first->second;
  }
  if (*slot >= 0) return *slot;
  const auto index = *slot = static_cast<std::int32_t>(items_.size());
  items_.push_back({&node, offset, -1});
  return index;
}

// The length of every pending value, if all are short vectors that read each other element for element. Else zero.
std::int64_t Snapshot::common_length() const {
  const Shape& shape = items_.back().node->shape;
  if (shape.size() != 1 || shape[0] < 2 || shape[0] > longest_stretched) return 0;
  for (std::size_t index = 0; index < items_.size(); ++index) {
    const Node& node = *items_[index].node;
    const NodeKind kind = node.formula.kind;
    if (kind == NodeKind::data || (kind == NodeKind::constant && !items_[index].wanted)) continue;
    if (kind > NodeKind::gather || node.shape != shape) return 0;
    for (const Edge& edge : node.inputs()) {
      if (!edge.view || edge.input->is_data()) continue;
      const bool is_index = kind == NodeKind::gather && &edge == node.inputs().data();
      if (!is_index || edge.input->shape != shape || *edge.view != dense(shape)) return 0;
    }
  }
  return shape[0];
}

// In a stretched key, all that matters of another shape is that it is not that of the pending values.
void Snapshot::write_shape(const Shape& shape) {
  if (length_ == 0 || shape.empty()) return write(shape);
  words_.push_back(1);
  words_.push_back(stretched_length_ + (shape.size() == 1 && shape[0] == length_ ? 0 : 1));
}

void Snapshot::write(const Dims& dims) {
  words_.push_back(static_cast<std::int64_t>(dims.size()));
  for (const std::int64_t value : dims) words_.push_back(value);
}

void Snapshot::write(const Item& item, Traits traits) {
  const Node& node = *item.node;
  words_.push_back(std::bit_cast<std::int64_t>(node.formula));
  words_.push_back(std::bit_cast<std::int64_t>(
      Header{static_cast<std::uint16_t>(node.dtype), static_cast<std::uint16_t>(node.inputs().size()), traits}));
  write_shape(node.shape);
  for (const Edge& edge : node.inputs()) {
    const std::int64_t bound = bound_offset(edge);
    const std::int64_t index = edge.input->is_data() ? data_item(*edge.input, bound) : edge.input->mark.index;
    words_.push_back(edge.view ? ~index : index);
    if (!edge.view) continue;
    write_shape(edge.view->shape);
    write(edge.view->strides);
    words_.push_back(edge.view->offset - bound);
  }
}

Graph::Graph(std::span<const std::int64_t> words) {
  Reader reader(words);
  const std::int64_t settings = reader.word();
  fusion = (settings & Snapshot::fuses) != 0;
  has_tiles = (settings & Snapshot::has_tiles) != 0;
  const std::int64_t form = reader.word();
  joins_sweeps = (settings & Snapshot::joins_sweeps) != 0 && (form & is_stretched) == 0;
  if ((form & has_target) != 0) target = Layout{{}, reader.dims(), 0};
  while (!reader.done()) {
    const auto formula = std::bit_cast<Formula>(reader.word());
    const auto header = std::bit_cast<Header>(reader.word());
    Entry entry{formula, static_cast<DType>(header.dtype), header.traits, reader.dims(), {}};
    for (int i = 0; i < header.arity; ++i) {
      const auto code = static_cast<std::int32_t>(reader.word());
      const std::int32_t index = code < 0 ? ~code : code;
      const Shape& shape = entries[index].shape;
      Layout layout = code < 0               ? Layout{reader.dims(), reader.dims(), reader.word()}
                      : shape == entry.shape ? dense(shape)
                                             : broadcast({}, entry.shape);
      const bool is_placed = formula.kind == NodeKind::concat || (formula.is_update() && i == 0);
      const bool identity = !is_placed && !formula.needs_stored(i) && layout.shape == shape && layout.offset == 0 &&
                            is_contiguous(layout);
      entry.inputs.push_back({index, std::move(layout), identity});
    }
    entries.push_back(std::move(entry));
  }
  if (target) target->shape = entries.back().shape;
}

}  // namespace fusible::detail
