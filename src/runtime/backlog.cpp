#include "runtime/backlog.h"

#include "runtime/evaluate.h"

namespace fusible::detail {
namespace {

constexpr std::int32_t usual_ops = 256;  // from here on, a chain is cut where an earlier one was
constexpr std::int32_t new_cut_ops = 2 * usual_ops;
constexpr std::int32_t most_ops = 4 * usual_ops;  // here it is cut even if that stores a broadcast
constexpr std::int64_t pinned_limit = 128 << 20;
constexpr std::int64_t smallest_worth_freeing = 1 << 20;

constinit std::uint64_t serial = 0;
constinit std::array<std::uint32_t, 8> recent_cuts{};
constinit std::size_t next_cut = 0;
constinit std::int64_t pinned_threshold = pinned_limit;

// Summing the inputs' counts overstates a graph that shares nodes, and so does counting every op since its oldest
// when other work is interleaved. The lesser of the two is close for both.
void measure(Node& node) {
  Node::Backlog& backlog = node.backlog;
  backlog.oldest = ++serial;
  backlog.has_update = node.formula.is_update();
  std::uint64_t sum = 1;
  std::uint32_t earlier = 0;
  for (const Edge& edge : node.inputs()) {
    const Node& input = *edge.input;
    const bool is_pending = input.backlog.ops > 0;
    sum += input.backlog.ops;
    backlog.has_update |= input.backlog.has_update;
    earlier = earlier * 3 + input.backlog.signature;
    if (is_pending) backlog.oldest = std::min(backlog.oldest, input.backlog.oldest);
    backlog.source_size =
        std::max(backlog.source_size, is_pending ? input.backlog.source_size : count(input.shape));
  }
  backlog.ops = static_cast<std::int32_t>(std::min(sum, serial - backlog.oldest + 1));
  // Each op shifts the earlier ones up, so the signature forgets all but the last few.
  backlog.signature = (earlier << 6) + static_cast<std::uint32_t>(
                                           std::bit_cast<std::uint64_t>(node.formula) * 0x9e3779b97f4a7c15 >> 32);
  if (!node.formula.is_elementwise()) backlog.source_size = count(node.shape);
}

// Cutting a steady loop at the same op each time makes its pieces alike, so that it stops compiling. A loop of
// updates is cut at one of those, which is stored anyway, and is all the state that must be.
bool should_cut(const Node& node) {
  const Node::Backlog& backlog = node.backlog;
  if (backlog.ops < usual_ops) return false;
  if (backlog.ops < most_ops && count(node.shape) / 2 > backlog.source_size) return false;
  if (backlog.ops < most_ops && backlog.has_update && !node.formula.is_update()) return false;
  if (std::ranges::count(recent_cuts, backlog.signature) > 0) return true;
  if (backlog.ops < new_cut_ops) return false;
  recent_cuts[next_cut++ % recent_cuts.size()] = backlog.signature;
  return true;
}

// Nobody has asked for these yet, so one that does not fit stays pending, and raises when it is read.
void evaluate_if_it_fits(const Request& request) {
  try {
    evaluate(request);
  } catch (const MemoryError&) {
    return;
  }
}

// A result that is larger than all it would free stays pending. The threshold then rises, so this is not repeated,
// not even after an interrupt. So do results that would only take the place of what they free, as the state of a
// simulation does, which lets its steps be run together.
void release_pinned() {
  std::vector<Node*> roots = holders(Node::pinned());
  std::erase_if(roots, [](const Node* root) { return root->bytes() > Node::pinned_bytes(); });
  std::int64_t freed = Node::pinned_bytes();
  for (const Node* root : roots) freed = std::max<std::int64_t>(freed - root->bytes(), 0);
  if (freed <= pinned_limit / 2) {
    pinned_threshold = Node::pinned_bytes() + pinned_limit / 2;
    return;
  }
  pinned_threshold = 2 * Node::pinned_bytes();
  evaluate_if_it_fits({.roots = roots, .cause = "pending work held much memory"});
  pinned_threshold = std::max(pinned_limit, 2 * Node::pinned_bytes());
}

}  // namespace

void compute_small_holders() {
  std::vector<NodeRef> chosen;
  for (Node* pinned : Node::pinned()) {
    if (pinned->bytes() < smallest_worth_freeing) continue;
    std::vector<Node*> found = holders(std::array{pinned});
    std::ranges::stable_sort(found, {}, &Node::bytes);
    std::int64_t budget = pinned->bytes() / 2;
    for (Node* holder : found) {
      budget -= holder->bytes();
      if (budget < 0) break;
      chosen.emplace_back(holder);
    }
  }
  for (const NodeRef& holder : chosen)
    evaluate_if_it_fits({.roots = std::array{holder.get()}, .frugal = true, .cause = "memory was short"});
}

void limit_backlog(Node& node) {
  measure(node);
  if (should_cut(node))
    evaluate(
        {.roots = std::array{&node}, .store_held = !node.formula.is_update(), .cause = "many ops were pending"});
  if (Node::pinned_bytes() > pinned_threshold && !DryRun::is_active()) release_pinned();
  pinned_threshold = std::min(pinned_threshold, std::max(pinned_limit, 2 * Node::pinned_bytes()));
}

}  // namespace fusible::detail
