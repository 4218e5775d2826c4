#pragma once

#include "core/lock.h"
#include "fusible/array.h"
#include "graph/node.h"

namespace fusible::detail {

/// What an array and all its views have in common: the node that holds their values now. A write repoints the cell
/// or changes a buffer that nothing pending reads, so views see it and earlier results do not.
class Cell {
 public:
  explicit Cell(NodeRef first) : node(std::move(first)) {}
  Cell(const Cell&) = delete;
  Cell& operator=(const Cell&) = delete;
  ~Cell() {
    const EngineLock lock;
    node = {};
  }

  NodeRef node;  ///< needs the engine lock
};

/// The library's own view of an Array.
struct Handle {
  /// A new array over part of a node.
  static Array make(NodeRef node, Layout layout, bool writable = true) {
    const DType dtype = node->dtype;
    Array array(std::make_shared<Cell>(std::move(node)), std::move(layout), dtype);
    array.writable_ = writable;
    return array;
  }

  /// A new array over a whole node.
  static Array make(NodeRef node) {
    Layout layout = dense(node->shape);
    return make(std::move(node), std::move(layout));
  }

  static Array view(const Array& base, Layout layout, bool writable = true) {
    Array array(base.cell_, std::move(layout), base.dtype_);
    array.writable_ = base.writable_ && writable;
    return array;
  }

  /// Marks a 0-d result as standing for a scalar.
  static Array result(Array array) {
    array.scalar_ = array.ndim() == 0;
    return array;
  }

  static Cell& cell(const Array& array) { return *array.cell_; }
  static Node& node(const Array& array) { return *array.cell_->node; }
  static const Layout& layout(const Array& array) { return array.layout_; }
  static bool writable(const Array& array) { return array.writable_; }

  /// Whether nothing else can reach the array's node.
  static bool is_sole(const Array& array) {
    return array.cell_.use_count() == 1 && node(array).handle_count() == 1 && node(array).reader_count() == 0;
  }

  /// The address of element (0, 0, ...) of a computed array.
  static std::byte* data(const Array& array) {
    return node(array).buffer.data() + array.layout_.offset * itemsize(array.dtype_);
  }
};

}  // namespace fusible::detail
