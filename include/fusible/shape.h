#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace fusible {

/// The most axes that an array may have.
inline constexpr std::size_t max_rank = 32;

/// One integer for each axis: extents, strides or axis numbers. Short lists make no allocation.
class Dims {
 public:
  using value_type = std::int64_t;

  Dims() = default;
  Dims(const Dims& other) : size_(other.size_), few_(other.few_) {
    if (other.many_) many_ = std::make_unique<std::vector<std::int64_t>>(*other.many_);
  }
  Dims(Dims&& other) noexcept
      : size_(std::exchange(other.size_, 0)), few_(other.few_), many_(std::move(other.many_)) {}
  Dims& operator=(const Dims& other) { return *this = Dims(other); }
  Dims& operator=(Dims&& other) noexcept {
    few_ = other.few_;
    many_ = std::move(other.many_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }
  ~Dims() = default;
  Dims(std::initializer_list<std::int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) push_back(value);
  }

  /// A list of `count` copies of `value`.
  static Dims filled(std::size_t count, std::int64_t value) {
    Dims dims;
    dims.size_ = count;
    dims.few_.fill(value);
    if (count > dims.few_.size()) dims.many_ = std::make_unique<std::vector<std::int64_t>>(count, value);
    return dims;
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size() == 0; }
  std::int64_t* begin() { return size_ <= few_.size() ? few_.data() : many_->data(); }
  const std::int64_t* begin() const { return size_ <= few_.size() ? few_.data() : many_->data(); }
  std::int64_t* end() { return begin() + size(); }
  const std::int64_t* end() const { return begin() + size(); }
  std::int64_t& operator[](std::size_t axis) { return begin()[axis]; }
  std::int64_t operator[](std::size_t axis) const { return begin()[axis]; }
  std::int64_t& back() { return end()[-1]; }
  std::int64_t back() const { return end()[-1]; }

  void push_back(std::int64_t value) {
    if (size_ < few_.size()) {
      few_[size_] = value;
    } else {
      spill(value);
    }
    size_ += 1;
  }

  friend bool operator==(const Dims& a, const Dims& b) {
    if (a.size() != b.size()) return false;
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }

 private:
  [[gnu::noinline]] void spill(std::int64_t value) {
    if (!many_) many_ = std::make_unique<std::vector<std::int64_t>>(few_.begin(), few_.end());
    many_->push_back(value);
  }

  std::size_t size_ = 0;
  std::array<std::int64_t, 5> few_{};
  std::unique_ptr<std::vector<std::int64_t>> many_;  // holds every value once `few_` is too short
};

/// An array's extent along each axis.
using Shape = Dims;

/// An index map: element (i, j, ...) lies at `offset + i * strides[0] + j * strides[1] + ...`, in elements.
struct Layout {
  Shape shape;
  Dims strides;
  std::int64_t offset = 0;

  friend bool operator==(const Layout&, const Layout&) = default;
};

}  // namespace fusible
