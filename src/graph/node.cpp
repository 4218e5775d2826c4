#include "graph/node.h"

namespace fusible::detail {
namespace {

constinit Node* first_pinned = nullptr;
constinit std::int64_t total_pinned = 0;
constinit std::uint64_t last_walk = 0;

// Recording an op is mostly the making of nodes, so a few freed ones are kept at hand.
constinit std::array<void*, 1024> spare_nodes{};
constinit std::size_t spare_count = 0;

}  // namespace

void* Node::operator new(std::size_t size) {
  return spare_count > 0 ? spare_nodes[--spare_count] : ::operator new(size);
}

void Node::operator delete(void* memory) noexcept {
  if (spare_count < spare_nodes.size()) {
    spare_nodes[spare_count++] = memory;
  } else {
    ::operator delete(memory);
  }
}

void Node::lose_last_handle() {
  if (readers_ != nullptr) {
    set_pinned(is_data());
  } else {
    next_ = nullptr;
    destroy(this);
  }
}

NodeRef Node::make(const Formula& formula, DType dtype, const Shape& shape) {
  return NodeRef(new Node(formula, dtype, shape));
}

NodeRef Node::constant(const Element& value, DType dtype, const Shape& shape) {
  NodeRef node = make({.kind = NodeKind::constant}, dtype, shape);
  node->value = value;
  return node;
}

NodeRef Node::data(Buffer buffer, DType dtype, const Shape& shape) {
  NodeRef node = make({}, dtype, shape);
  node->buffer = std::move(buffer);
  return node;
}

NodeRef Node::lend() const {
  NodeRef alias = data(Buffer::borrow(buffer.data(), nullptr, buffer.memory()), dtype, shape);
  alias->lent = true;
  alias->home = home;
  return alias;
}

void Node::connect(Node& input, std::unique_ptr<Layout> view) {
  if (input.home) home = input.home;
  Edge& edge = inputs_[arity_++];
  edge = {&input, this, std::move(view), input.readers_, &input.readers_};
  if (edge.next != nullptr) edge.next->link = &edge.next;
  input.readers_ = &edge;
  input.reader_count_ += 1;
}

void Node::adopt(Buffer computed) {
  formula = {};
  buffer = std::move(computed);
  backlog = {};
  packings = nullptr;
  set_pinned(handles_ == 0);
  Node* dead = nullptr;
  disconnect(dead);
  destroy(dead);
}

// Inputs that die are chained onto `dead` and not destroyed here, so that a long chain needs no deep stack.
void Node::disconnect(Node*& dead) {
  for (Edge& edge : std::span(inputs_.data(), std::exchange(arity_, 0))) {
    *edge.link = edge.next;
    if (edge.next != nullptr) edge.next->link = edge.link;
    edge.view.reset();
    Node& input = *edge.input;
    if (--input.reader_count_ == 0 && input.handles_ == 0) {
      input.set_pinned(false);
      input.next_ = std::exchange(dead, &input);
    }
  }
}

void Node::destroy(Node* dead) {
  while (dead != nullptr) {
    const std::unique_ptr<Node> node(std::exchange(dead, dead->next_));
    node->disconnect(dead);
  }
}

void Node::toggle_pinned() {
  const bool pinned = link_ == nullptr;
  if (pinned) {
    next_ = std::exchange(first_pinned, this);
    link_ = &first_pinned;
    if (next_ != nullptr) next_->link_ = &next_;
  } else {
    *link_ = next_;
    if (next_ != nullptr) next_->link_ = link_;
    link_ = nullptr;
  }
  total_pinned += pinned ? bytes() : -bytes();
}

std::vector<Node*> Node::pinned() {
  std::vector<Node*> nodes;
  for (Node* node = first_pinned; node != nullptr; node = node->next_) nodes.push_back(node);
  return nodes;
}

std::int64_t Node::pinned_bytes() { return total_pinned; }

std::uint64_t Node::new_walk() { return ++last_walk; }

std::vector<Node*> holders(std::span<Node* const> sources, const Node* except) {
  const std::uint64_t walk = Node::new_walk();
  std::vector<Node*> found;
  std::vector<Node*> stack(sources.begin(), sources.end());
  while (!stack.empty()) {
    const Node* node = stack.back();
    stack.pop_back();
    for (const Edge* edge = node->first_reader(); edge != nullptr; edge = edge->next) {
      Node* reader = edge->reader;
      if (reader == except || std::exchange(reader->mark.walk, walk) == walk) continue;
      (reader->handle_count() > 0 ? found : stack).push_back(reader);
    }
  }
  return found;
}

}  // namespace fusible::detail
