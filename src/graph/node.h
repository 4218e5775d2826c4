#pragma once

#include "core/buffer.h"
#include "graph/formula.h"

// The lazy graph. A node's value never changes; evaluating it only trades its inputs for a buffer.
// Nodes belong to no thread, and everything here needs the engine lock.
namespace fusible::detail {

class Node;
class Packings;

/// One use of a node by another. It is linked into the input's list of readers.
struct Edge {
  Node* input = nullptr;
  Node* reader = nullptr;
  std::unique_ptr<Layout> view;  ///< null if the input is a constant, or is read whole with the reader's shape
  Edge* next = nullptr;
  Edge** link = nullptr;  ///< the pointer that points at this edge
};

/// Holds a node from outside the graph. Handles are counted apart from edges, since what the user can still reach
/// must be kept, and what only pending work can reach may be overwritten.
class NodeRef {
 public:
  NodeRef() = default;
  explicit NodeRef(Node* node);
  NodeRef(NodeRef&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  NodeRef& operator=(NodeRef other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~NodeRef();

  Node* get() const { return node_; }
  Node* operator->() const { return node_; }
  Node& operator*() const { return *node_; }

 private:
  Node* node_ = nullptr;
};

/// The C-ordered values of one array.
class Node {
 public:
  /// A pending node with no inputs yet.
  static NodeRef make(const Formula& formula, DType dtype, const Shape& shape);
  static NodeRef constant(const Element& value, DType dtype, const Shape& shape);
  static NodeRef data(Buffer buffer, DType dtype, const Shape& shape);

  /// A data node over the same memory as this one, which is taken not to change while anything reads it.
  NodeRef lend() const;

  /// Adds an input, which is read through `view` unless that is null. An input that has a home passes it on.
  void connect(Node& input, std::unique_ptr<Layout> view);

  /// Makes this a data node, and frees the inputs that nothing else needs.
  void adopt(Buffer computed);

  std::span<const Edge> inputs() const { return {inputs_.data(), arity_}; }
  const Edge* first_reader() const { return readers_; }
  std::int32_t reader_count() const { return reader_count_; }
  std::int32_t handle_count() const { return handles_; }
  bool is_data() const { return formula.kind == NodeKind::data; }
  std::int64_t bytes() const { return count(shape) * itemsize(dtype); }

  /// Whether code outside Fusible can write to the buffer. Such a node never has a pending reader.
  bool is_shared() const { return exports > 0 || (!lent && buffer.is_foreign()); }

  /// Whether its buffer may be written through its one handle, with nothing else seeing the change.
  bool is_exclusive() const { return is_shared() || (handles_ == 1 && reader_count_ == 0); }

  /// The data nodes that only pending work keeps alive, and their total size.
  static std::vector<Node*> pinned();
  static std::int64_t pinned_bytes();

  static void* operator new(std::size_t size);
  static void operator delete(void* memory) noexcept;

  Formula formula;
  DType dtype;
  bool fused_before = false;   ///< whether a kernel has computed it without storing it
  bool was_glimpsed = false;   ///< whether a few of its elements have been computed by themselves
  bool lent = false;           ///< whether its borrowed memory stays unchanged for as long as anything reads it
  std::optional<Device> home;  ///< the device that it is fixed to, or none if it floats; see runtime/devices.h
  std::int32_t exports = 0;
  std::int32_t source = 0;  ///< where it was made, while a profile runs
  Shape shape;
  Element value;  ///< of a constant
  Buffer buffer;  ///< of a data node
  /// Copies of the buffer for matrix products. They are dropped before anything writes to it or shares it.
  std::shared_ptr<Packings> packings;

  /// Bounds on the pending work behind this node, kept in constant time by src/runtime/backlog.cpp.
  struct Backlog {
    std::int32_t ops = 0;          ///< at least the number of pending ops
    std::uint32_t signature = 0;   ///< a hash of the last few ops
    std::uint64_t oldest = 0;      ///< the serial number of the first pending op
    std::int64_t source_size = 0;  ///< the most elements in an array that it is computed from
    bool has_update = false;
  } backlog;

  /// Scratch space for a walk over the graph, valid while `walk` is that walk's number.
  struct Mark {
    std::uint64_t walk = 0;
    std::int32_t index = 0;
    std::int32_t visits = 0;
  } mark;

  /// A number that no earlier walk had.
  static std::uint64_t new_walk();

 private:
  friend class NodeRef;

  Node(const Formula& formula, DType dtype, const Shape& shape) : formula(formula), dtype(dtype), shape(shape) {}
  void disconnect(Node*& dead);
  void lose_last_handle();
  void toggle_pinned();
  void set_pinned(bool pinned) {
    if (pinned != (link_ != nullptr)) toggle_pinned();
  }
  static void destroy(Node* dead);

  std::array<Edge, 3> inputs_;
  std::size_t arity_ = 0;
  Edge* readers_ = nullptr;
  std::int32_t reader_count_ = 0;
  std::int32_t handles_ = 0;
  Node* next_ = nullptr;  // in the list of pinned nodes, or of dead ones
  Node** link_ = nullptr;
};

inline NodeRef::NodeRef(Node* node) : node_(node) {
  node->handles_ += 1;
  node->set_pinned(false);
}

inline NodeRef::~NodeRef() {
  if (node_ != nullptr && --node_->handles_ == 0) node_->lose_last_handle();
}

/// The nearest nodes with handles that are computed from any of `sources`. Evaluating them frees every reader
/// of the sources. `except` is not followed.
std::vector<Node*> holders(std::span<Node* const> sources, const Node* except = nullptr);

}  // namespace fusible::detail
