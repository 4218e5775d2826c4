#pragma once

#include "autodiff/rules.h"
#include "ops/definition.h"

// The derivative and the batching rule of each op that has a Definition.
namespace fusible::detail {

/// One call under vmap. A mapped operand is a batch, with the mapped axis first.
struct Batched {
  const Call& call;  ///< as it was made, on single items
  std::int64_t size;
  Arrays operands;
  std::vector<bool> mapped;

  /// An operand as a batch, even if it is not mapped.
  Array batch(std::size_t operand) const;
};

/// Which elements of its operands an element of an op's results can depend on. Masks follow that.
enum class Reach : std::uint8_t {
  matrix,   ///< those of its own matrices in a stack
  line,     ///< those of its own line along the axis that is the first option
  earlier,  ///< those of that line that come no later
  moved,    ///< those that the op moves or adds to it
};

/// An op needs `push` unless no result is a float. A missing `pull` is found by transposing that, so the ops that
/// it applies to the tangents must have a `pull` themselves.
struct OpRules {
  Op op;
  /// The tangent of each result. One operand at least has a tangent.
  Sparse (*push)(const Step& step, const Sparse& tangents) = nullptr;
  /// The cotangent of each active operand, which may be left broadcast or in a wider dtype. One result at least has
  /// a cotangent.
  Sparse (*pull)(const Step& step, const std::vector<bool>& active, const Sparse& cotangents) = nullptr;
  /// The results as batches. By default the op is applied to batches, which suits one that counts axes from the end
  /// and whose operands have the same leading axes.
  Arrays (*batch)(const Batched& batched) = nullptr;
  Reach reach = Reach::matrix;
};

Derivatives push_forward_all(const Step& step, const Derivatives& tangents);
Derivatives pull_back_all(const Step& step, const std::vector<bool>& active, const Derivatives& cotangents,
                          bool with_masks);
Arrays batch_all(const Batched& batched);

/// A batch whose items have at least `rank` axes, so that it lines up with operands that are not batches.
Array with_rank(const Array& batch, std::size_t rank);

// Each family lists its own.
std::span<const OpRules> indexing_rules();
std::span<const OpRules> cumulative_rules();
std::span<const OpRules> sorting_rules();
std::span<const OpRules> linalg_rules();
std::span<const OpRules> fft_rules();

}  // namespace fusible::detail
