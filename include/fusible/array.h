#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fusible/device.h"
#include "fusible/dtype.h"
#include "fusible/error.h"
#include "fusible/index.h"
#include "fusible/op.h"
#include "fusible/scalar.h"
#include "fusible/spec.h"

namespace fusible {

namespace detail {
class Cell;
struct Handle;
struct ViewStep;
}  // namespace detail

class Array;

/// An argument that is an array or a scalar. Like `std::string_view`, it does not own the array.
class Operand {
 public:
  Operand(const Array& array) : array_(&array) {}
  template <std::convertible_to<Scalar> T>
  Operand(const T& scalar) : scalar_(scalar) {}

  /// The array, or null for a scalar.
  const Array* array() const { return array_; }

  /// The scalar, when there is no array.
  const Scalar& scalar() const { return scalar_; }

 private:
  const Array* array_ = nullptr;
  Scalar scalar_ = false;
};

/// The axes to reduce: one, several, or by default all. `Axes(Dims{})` is none.
class Axes {
 public:
  Axes() = default;
  Axes(std::int64_t axis) : list_(Dims{axis}) {}
  Axes(std::initializer_list<std::int64_t> axes) : list_(Dims(axes)) {}
  Axes(Dims axes) : list_(std::move(axes)) {}

  /// The axes as they were given, or nothing for all of them.
  const std::optional<Dims>& list() const { return list_; }

 private:
  std::optional<Dims> list_;
};

/// An n-dimensional array with NumPy's semantics. Its values are computed when they are first read.
///
/// Copying an Array makes another handle on the same elements, as assignment does in Python; `copy` duplicates
/// them. Threads may share arrays. Each method without a comment is the free function of the same name.
class Array {
 public:
  /// The extent of each axis.
  const Shape& shape() const { return layout_.shape; }
  /// The type of the elements.
  DType dtype() const { return dtype_; }
  /// The number of axes.
  std::size_t ndim() const { return layout_.shape.size(); }
  /// The number of elements. Throws TypeError if an extent is symbolic.
  std::int64_t size() const;
  /// The shape and dtype together.
  Spec spec() const { return {shape(), dtype_, weak_}; }
  /// Where the array lives.
  Device device() const;
  /// This array, fixed to `device`: itself if it is there, and otherwise a copy. A trace ignores it.
  Array to_device(const Device& device) const;

  /// Basic indexing. The result is a view, except that an integer for every axis gives a 0-d copy.
  Array operator[](std::span<const Index> index) const;
  Array operator[](std::initializer_list<Index> index) const { return (*this)[std::span(index)]; }
  Array operator[](const Index& index) const { return (*this)[std::span(&index, 1)]; }

  /// Python's `self[index] = value`. The value is broadcast and cast, and is read before anything is written.
  void set(std::span<const Index> index, const Operand& value) const;
  void set(std::initializer_list<Index> index, const Operand& value) const { set(std::span(index), value); }

  /// The in-place form of a binary op or of `matmul`: `update(Op::add, y)` is Python's `self += y`.
  /// A 0-d result stands for a scalar, so there the handle is rebound and other handles keep the old value.
  Array& update(Op op, const Operand& value);

  /// Whether this is a 0-d result or element, which behaves as a NumPy scalar does.
  bool is_scalar() const { return scalar_; }

  /// Whether this stands for a Scalar, and promotes as one. See `from_scalar`.
  bool is_weak() const { return weak_; }

  /// Whether this was made from the arguments of a function under `grad`, `vmap`, `trace` or their kin.
  bool is_traced() const;

  /// This array with no derivative attached, for display. There is none under `trace` or `vmap`, which hide values.
  std::optional<Array> peek() const;

  /// The value of an array that has one element.
  Scalar item() const;

  /// The elements in C order. T must match the dtype.
  template <class T>
  std::vector<T> to_vector() const {
    const auto count = static_cast<std::size_t>(size());
    std::vector<std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>> values(count);
    read(values.data(), dtype_of<T>());
    if constexpr (std::same_as<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

#define FUSIBLE_UNARY(name, ...) Array name() const;
#define FUSIBLE_BINARY(name, ...) Array name(const Operand& y) const;
#define FUSIBLE_TERNARY(name, ...) Array name(const Operand& y, const Operand& z) const;
  FUSIBLE_ELEMENTWISE_OPS(FUSIBLE_UNARY, FUSIBLE_BINARY, FUSIBLE_TERNARY)
#undef FUSIBLE_UNARY
#undef FUSIBLE_BINARY
#undef FUSIBLE_TERNARY

  Array recip() const { return reciprocal(); }
  Array clip(const std::optional<Operand>& min, const std::optional<Operand>& max) const;
  Array astype(DType dtype) const;
  Array copy() const;
  Array matmul(const Array& other) const;
  Array reshape(const Shape& shape) const;
  Array sum(const Axes& axis = {}, bool keepdims = false, std::optional<DType> dtype = {}) const;
  Array mean(const Axes& axis = {}, bool keepdims = false) const;
  Array var(const Axes& axis = {}, bool keepdims = false, double correction = 0) const;
  Array std(const Axes& axis = {}, bool keepdims = false, double correction = 0) const;
  Array min(const Axes& axis = {}, bool keepdims = false) const;
  Array max(const Axes& axis = {}, bool keepdims = false) const;
  Array argmin(std::optional<std::int64_t> axis = {}, bool keepdims = false) const;
  Array argmax(std::optional<std::int64_t> axis = {}, bool keepdims = false) const;
  Array all(const Axes& axis = {}, bool keepdims = false) const;
  Array any(const Axes& axis = {}, bool keepdims = false) const;

 private:
  friend struct detail::Handle;

  // The layout is made where it stays. Moving one that has just been written takes as long as making it.
  template <class MakeLayout>
  Array(std::shared_ptr<detail::Cell> cell, DType dtype, MakeLayout make_layout)
      : cell_(std::move(cell)), layout_(make_layout()), dtype_(dtype) {}

  void read(void* destination, DType dtype) const;

  std::shared_ptr<detail::Cell> cell_;
  std::shared_ptr<detail::ViewStep> step_;  // how a view was made, under a transform
  Layout layout_;
  DType dtype_;
  bool writable_ = true;
  bool scalar_ = false;
  bool weak_ = false;
};

}  // namespace fusible
