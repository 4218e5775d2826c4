#pragma once

#include "core/lock.h"
#include "core/symbols.h"
#include "fusible/array.h"
#include "graph/node.h"

namespace fusible::detail {

struct Tracer;

/// What an array and all its views have in common: the node that holds their values now. A write repoints the cell
/// or changes a buffer that nothing pending reads, so views see it and earlier results do not.
/// Inside a transform, a cell may hold a tracer instead.
class Cell : Immovable {
 public:
  explicit Cell(NodeRef first) : node(std::move(first)) {}
  explicit Cell(std::shared_ptr<const Tracer> first) : tracer(std::move(first)) {}
  ~Cell() {
    if (node.get() == nullptr) return;
    const EngineLock lock;
    node = {};
  }

  /// Starts a new epoch, which every later cell has as its birth.
  static std::uint64_t next_epoch() { return ++epoch; }

  NodeRef node;  ///< needs the engine lock
  std::shared_ptr<const Tracer> tracer;
  std::uint64_t version = 0;  ///< how often the tracer has been replaced
  bool is_spent = false;      ///< whether its one owner is about to drop it, so that an `update` may overwrite it
  std::uint64_t birth = epoch.load(std::memory_order_relaxed);

 private:
  static inline constinit std::atomic<std::uint64_t> epoch = 0;
};

/// The library's own view of an Array.
struct Handle {
  /// A new array over part of a node.
  static Array make(NodeRef node, const Layout& layout, bool writable = true) {
    const DType dtype = node->dtype;
    Array array(std::make_shared<Cell>(std::move(node)), dtype, [&] { return layout; });
    array.writable_ = writable;
    return array;
  }

  /// A new array over a whole node.
  static Array make(NodeRef node) {
    const Node& whole = *node;
    return {std::make_shared<Cell>(std::move(node)), whole.dtype, [&] { return dense(whole.shape); }};
  }

  /// Likewise, but if it is 0-d it stands for a scalar.
  static Array make_result(NodeRef node) {
    Array array = make(std::move(node));
    array.scalar_ = array.ndim() == 0;
    return array;
  }

  static Array traced(std::shared_ptr<const Tracer> tracer, const Spec& spec) {
    const auto layout = [&] {
      return is_fixed(spec.shape) ? dense(spec.shape) : Layout{spec.shape, Dims::filled(spec.shape.size(), 0)};
    };
    return with_weak(Array(std::make_shared<Cell>(std::move(tracer)), spec.dtype, layout), spec.weak);
  }

  /// A view with the layout that a function returns.
  template <std::invocable MakeLayout>
  static Array view(const Array& base, MakeLayout make_layout, bool writable = true) {
    Array array(base.cell_, base.dtype_, make_layout);
    array.writable_ = base.writable_ && writable;
    return array;
  }

  static Array view(const Array& base, const Layout& layout, bool writable = true) {
    return view(base, [&] { return layout; }, writable);
  }

  /// Marks a 0-d result as standing for a scalar.
  static Array result(Array array) {
    array.scalar_ = array.ndim() == 0;
    return array;
  }

  static Array with_weak(Array array, bool weak) {
    array.weak_ = weak;
    array.scalar_ |= weak;
    return array;
  }

  /// Makes `array` a scalar, or weak, if `model` is.
  static Array with_flags(Array array, const Array& model) {
    array.scalar_ = model.scalar_;
    array.weak_ = model.weak_;
    return array;
  }

  /// Gives a 0-d array the dtype that its node has now.
  static void retype(Array& array) { array.dtype_ = node(array).dtype; }

  static Cell& cell(const Array& array) { return *array.cell_; }
  static Node& node(const Array& array) { return *array.cell_->node; }
  static const Layout& layout(const Array& array) { return array.layout_; }
  static bool writable(const Array& array) { return array.writable_; }
  static void set_writable(Array& array, bool writable) { array.writable_ = writable; }
  static const std::shared_ptr<ViewStep>& step(const Array& array) { return array.step_; }
  static std::shared_ptr<ViewStep>& step(Array& array) { return array.step_; }

  /// Whether no other array is a view of the same elements.
  static bool is_unaliased(const Array& array) { return array.cell_.use_count() == 1; }

  /// Whether nothing else can reach the array's node.
  static bool is_sole(const Array& array) {
    return is_unaliased(array) && node(array).handle_count() == 1 && node(array).reader_count() == 0;
  }

  /// The address of element (0, 0, ...) of a computed array.
  static std::byte* data(const Array& array) {
    return node(array).buffer.data() + array.layout_.offset * itemsize(array.dtype_);
  }
};

}  // namespace fusible::detail
