#include "runtime/update.h"

#include "runtime/backlog.h"
#include "runtime/evaluate.h"
#include "runtime/profiler.h"
#include "runtime/settings.h"
#include "runtime/small/small.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t sweep_share = 8;  // a write to at least one part in this many is a sweep
constexpr int most_boundary_writes = 14;
constexpr std::int64_t elements_worth_a_plan = 1 << 18;

constinit std::array<std::uint64_t, 64> recent_parts{};
constinit std::size_t next_part = 0;

bool same_elements(const Layout& a, const Layout& b) {
  for (std::size_t axis = 0; axis < a.shape.size(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return a.offset == b.offset;
}

bool is_sweep(const Node& node, const Shape& part) {
  return count(part) >= ceil_div(count(node.shape), sweep_share);
}

// An update's plan is for one offset, where a write that runs at once has a plan for all. So a part that moves each
// time, as a sliding window does, is written at once unless planning costs little beside that.
bool repays_planning(const Node& node, const Layout& part) {
  if (count(node.shape) >= elements_worth_a_plan || DryRun::is_active()) return true;
  auto hash = static_cast<std::uint64_t>(part.offset + 1);
  for (const Dims* dims : {&node.shape, &part.shape, &part.strides}) {
    for (const std::int64_t value : *dims)
      hash = (std::rotl(hash, 23) ^ static_cast<std::uint64_t>(value)) * 0x9e3779b97f4a7c15;
  }
  if (std::ranges::count(recent_parts, hash) > 0) return true;
  recent_parts[next_part++ % recent_parts.size()] = hash;
  return false;
}

// Zeros that are mostly left alone should stay pages that were never touched.
bool begins_sweep(const Node& node, const Layout& part) {
  return is_sweep(node, part.shape) && !is_small(count(part.shape)) &&
         (node.formula.kind != NodeKind::constant || count(part.shape) > count(node.shape) / 2);
}

// Turns and flips both layouts alike, so that the first walks its array forwards.
void put_in_order(Layout& part, Layout& values) {
  const Dims axes = axes_by_stride(part);
  part = permute(part, axes);
  values = permute(values, axes);
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (part.strides[axis] >= 0) continue;
    for (Layout* layout : {&part, &values}) {
      layout->offset += layout->strides[axis] * (layout->shape[axis] - 1);
      layout->strides[axis] = -layout->strides[axis];
    }
  }
}

}  // namespace

bool reads_harmlessly(const Node& value, const Node& base, const Layout& written) {
  const std::uint64_t walk = Node::new_walk();
  std::vector<std::pair<const Node*, bool>> stack;  // each with whether its elements line up with those written
  for (std::pair<const Node*, bool> next{&value, true};; next = stack.back(), stack.pop_back()) {
    const bool lines_up = next.second && next.first->formula.is_elementwise();
    for (const Edge& edge : next.first->inputs()) {
      Node& input = *edge.input;
      if (&input == &base) {
        if (!edge.view || (next.first->formula.is_update() && &edge == next.first->inputs().data())) return false;
        if (!(lines_up && same_elements(*edge.view, written)) && may_overlap(*edge.view, written)) return false;
      } else if (input.handle_count() == 0 && !input.inputs().empty()) {
        const std::int32_t doubt = lines_up && !edge.view ? 1 : 2;
        if (input.mark.walk == walk && input.mark.visits >= doubt) continue;
        input.mark = {.walk = walk, .visits = doubt};
        stack.emplace_back(&input, doubt == 1);
      }
    }
    if (stack.empty()) return true;
  }
}

bool follows_sweep(const Node& node, const Layout& part) {
  if (is_sweep(node, part.shape)) return false;
  const Node* earlier = &node;
  for (int writes = 0; earlier->formula.is_update(); earlier = earlier->inputs()[0].input) {
    if (is_sweep(*earlier, earlier->inputs()[0].view->shape)) break;
    if (++writes == most_boundary_writes) return false;
  }
  const bool is_expansion = count(node.shape) / 2 > node.backlog.source_size;  // which may never fit in memory
  return !earlier->inputs().empty() && !is_expansion && !is_small(count(node.shape));
}

bool may_postpone(const Node& node, const Layout& part) {
  if (node.is_shared() || !(begins_sweep(node, part) || follows_sweep(node, part))) return false;
  Layout ordered = part;
  Layout unused = part;
  put_in_order(ordered, unused);
  return settings().fusion && is_on_host(node) && is_rising(ordered);
}

bool postpone_write(const Array& target, Node& value) {
  Cell& cell = Handle::cell(target);
  Node& base = *cell.node;
  Layout part = Handle::layout(target);
  const auto is_lent = [](const Edge& edge) { return edge.input->lent; };
  if (!may_postpone(base, part) || !is_on_host(value) || std::ranges::any_of(value.inputs(), is_lent) ||
      !repays_planning(base, part))
    return false;
  Layout values = dense(part.shape);
  put_in_order(part, values);

  const Updating updating = count(part.shape) > count(base.shape) / 2               ? Updating::most
                            : reads_harmlessly(value, base, Handle::layout(target)) ? Updating::part
                                                                                    : Updating::from_copy;
  NodeRef update = Node::make(Formula::packed(NodeKind::update, static_cast<std::uint8_t>(updating), base.dtype),
                              base.dtype, base.shape);
  update->connect(base, std::make_unique<Layout>(std::move(part)));
  update->connect(value, std::make_unique<Layout>(std::move(values)));
  if (is_profiling) update->source = current_source();
  cell.node = std::move(update);
  return true;
}

}  // namespace fusible::detail
