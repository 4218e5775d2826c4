#pragma once

#include <complex>
#include <memory>
#include <vector>

#include "backend/cpu/program.h"

// Fourier transforms of lengths with small factors. Each lane of a vector holds a transform of its own, so no bit
// depends on the vectors' width, on the threads or on the other rows.
namespace fusible::detail::cpu {

inline constexpr int largest_radix = 251;

/// Whether a complex transform of this length is one that `Transforms` takes.
bool is_smooth(std::int64_t length);

/// The least length from this one on whose only factors are 2, 3 and 5.
std::int64_t next_quick_length(std::int64_t length);

/// The longest complex transform that runs whole in a worker's scratch memory. A longer one takes two sweeps, and
/// must be of contiguous complex rows.
inline std::int64_t longest_direct(bool along_rows) { return along_rows ? 2048 : 8192; }

/// Transforms along the middle axis of C-ordered arrays.
struct Transforms {
  enum class Kind : std::uint8_t { complex, from_real, to_real };

  Kind kind;
  bool inverse;
  DType precision;  ///< float32 or float64
  std::int64_t outer;
  std::int64_t length;  ///< of the real side, if there is one; the other has length / 2 + 1 terms
  std::int64_t inner;
  double scale;

  /// Of the complex transform that does the work. A real signal of even length is read as pairs.
  std::int64_t complex_length() const { return kind != Kind::complex && length % 2 == 0 ? length / 2 : length; }
};

/// What the loops need for a length.
struct Roots {
  std::vector<int> radices;
  std::vector<std::complex<double>> powers;  ///< exp(-2 pi i k / n)
};

/// What multiplies term k of column j between the two sweeps of a long transform: the root to the power k * j.
struct Twiddles {
  static constexpr std::int64_t lanes = 16;
  static constexpr std::int64_t fine_count = 1024;

  /// For the first of each `lanes` columns.
  std::complex<double> power(std::int64_t exponent) const {
    const std::complex<double> a = coarse[exponent / fine_count];
    const std::complex<double> b = fine[exponent % fine_count];
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  }

  std::vector<std::complex<double>> coarse;
  std::vector<std::complex<double>> fine;
  std::vector<double> across;  ///< for each k, the real parts for the first `lanes` columns, and then the others
};

/// One sweep. Its tasks are vectors of neighbouring lanes, for each outer index. Strides are in bytes.
struct FourierSweep {
  struct Side {
    Address address;
    std::int64_t step;
    std::int64_t lane_stride;
    std::int64_t outer_stride;
  };

  Transforms::Kind kind;
  bool inverse;
  std::int64_t length;
  std::int64_t lanes;
  double scale;
  Side from;
  Side to;
  const Roots* roots;
  const Roots* doubled = nullptr;  ///< for a real signal of even length
  const Twiddles* twiddles = nullptr;
  Isa isa;
};

/// Runs some of a sweep's tasks, which have `width` lanes each.
struct FourierLoop {
  std::int64_t width;
  void (*run)(const FourierSweep& sweep, std::int64_t begin, std::int64_t end, std::byte* scratch);
};

/// Transforms that are ready to run. Making one needs the engine lock.
class FourierPlan {
 public:
  FourierPlan(const Transforms& transforms, Isa isa);

  double cycles() const;
  std::int64_t scratch_bytes() const;

  /// The workers must have been reserved, and the arrays must not overlap.
  void run(const std::byte* from, std::byte* to) const;

 private:
  std::vector<FourierSweep> sweeps(Address from, Address to) const;

  Transforms transforms_;
  Isa isa_;
  std::shared_ptr<const Roots> first_;
  std::shared_ptr<const Roots> second_;  // of the second sweep, or of the real length
  std::shared_ptr<const Twiddles> twiddles_;
};

}  // namespace fusible::detail::cpu
