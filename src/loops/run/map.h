#pragma once

#include "graph/formula.h"
#include "kernel/parameter.h"
#include "loops/run/views.h"

namespace fusible::detail::loops {

/// An elementwise expression. Its values are numbered: the arrays, then the scalars, then the nodes.
struct Recipe {
  static constexpr std::size_t most_operands = 40;

  struct Node {
    Formula formula;
    DType dtype;
    std::vector<std::size_t> inputs;
  };

  std::vector<DType> arrays;
  std::vector<DType> scalars;
  std::vector<Node> nodes;  ///< the last value is the result, and with no nodes that is the one operand
  DType dtype;
};

/// Computes a Recipe, or one of NumPy's loops, into an array. Its arguments are the shape; the address and strides
/// of the target, and of each array; and two words for each scalar.
class Map : public Helper {
 public:
  /// A target that `is_old` may overlap the operands, and is logged.
  Map(Recipe recipe, std::optional<Ufunc> ufunc, std::size_t rank, bool is_old);

  bool run(Frame& frame);

 private:
  struct Nest;
  struct Kernel {
    std::uint64_t repeated;  // a bit for each array that has one value in a row
    std::shared_ptr<const cpu::Program> program;
    std::vector<Parameter> parameters;
  };

  struct alignas(64) CacheLine {
    std::array<std::byte, 64> bytes;
  };

  bool is_staged(std::size_t view, std::int64_t stride) const {
    return stride != sizes_[view] && (stride != 0 || view == 0);
  }
  const Kernel& make_kernel(std::uint64_t repeated);
  const Kernel& prepare(const std::int64_t* strides, const std::int64_t* scalars);
  void run_tile(const Kernel& kernel, const Address* starts, const std::int64_t* strides,
                const std::int64_t* row_strides, std::int64_t rows, std::int64_t columns);
  bool try_short(Frame& frame, bool& has_succeeded);
  bool run_any(Frame& frame);
  void compute(const Nest& nest, const std::int64_t* scalars);
  void call_numpy(const Nest& nest, const std::int64_t* scalars) const;

  Recipe recipe_;
  std::optional<Ufunc> ufunc_;
  std::size_t rank_;
  bool is_old_;
  bool is_copy_;
  std::int64_t cost_ = 1;      // of eight elements, in fuel
  std::vector<DType> dtypes_;  // of the target and the arrays
  std::vector<std::int64_t> sizes_;
  Saver saver_;
  std::vector<Kernel> kernels_;
  std::vector<std::uint64_t> bits_;
  std::vector<cpu::Cursor> cursors_;
  std::vector<CacheLine> scratch_;
};

}  // namespace fusible::detail::loops
