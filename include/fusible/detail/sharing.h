#pragma once

#include <memory>

#include "fusible/detail/immovable.h"
#include "fusible/memory.h"

// For Fusible's own Python binding, and no part of the API.
namespace fusible::detail {

/// Whether code outside Fusible can write to the elements.
bool is_shared(const Array& x);

/// As `share`, for as long as the elements live. It is for code that keeps only their address.
void share_for_life(const Array& x);

/// The owner that `borrow` was given, while other code can reach that memory.
std::shared_ptr<void> lender_of(const Array& x);

/// `x`, with shared memory taken as unchanging, so that ops on it fuse. They must be computed while `x` lives, and
/// before anything can write to it.
Array lent(const Array& x);

/// A read-only array over `memory`, which is taken as unchanging in the same way.
Array lend(const Memory& memory);

/// Shares an array on the host for one call of another library, as `share` does, but allocates nothing.
class Loan : Immovable {
 public:
  enum class Terms : std::uint8_t {
    at_hand,      ///< only if nothing large must be computed or copied
    unless_lent,  ///< unless it is taken as unchanging
  };

  Loan() = default;
  ~Loan();

  /// Returns whether it has begun. The other functions need that, apart from `data`, which is null until then.
  bool begin(const Array& x, Terms terms);

  void* data() const { return data_; }
  const Array& array() const { return *array_; }
  const Dims& strides() const;

  /// An owner that keeps the elements shared for as long as it lives.
  std::shared_ptr<void> extended() const;

  /// Whether the address lies in the buffer of the array.
  bool holds(const void* address) const;

  /// The view of the array that has this memory, if there is one.
  std::optional<Array> view_of(const Memory& memory) const;

 private:
  std::optional<Array> array_;
  void* data_ = nullptr;
};

/// `copy_from`, for a few elements on the host that are in C order.
Array copy_of(const void* data, DType dtype, const Shape& shape);

bool are_views_of_one_array(const Array& a, const Array& b);

/// Changes this handle alone. Nothing checks that the memory may be written.
void set_writable(Array& x, bool writable);

}  // namespace fusible::detail
