#pragma once

#include "transforms/batch.h"
#include "transforms/control/ops.h"

// How batches, tangents and cotangents pass into a body and out again, as flat lists.
namespace fusible::detail {

/// Takes arrays from the front of a flat list, such as a body's arguments.
class Reader {
 public:
  explicit Reader(const Arrays& list) : rest_(list) {}

  bool is_done() const { return rest_.empty(); }
  const Array& next() { return std::exchange(rest_, rest_.subspan(1)).front(); }
  Derivative derivative(bool with_mask) { return {next(), with_mask ? std::optional(next()) : std::nullopt}; }

 private:
  std::span<const Array> rest_;
};

/// Traces a loop's `turn`, which flags each carry that a derivative reaches, until it flags no more. The other
/// carries then have no derivative at all, rather than zeros that a singularity would turn into NaN.
void find_live_carries(const std::vector<bool>& live, std::size_t carries, const Function& turn,
                       const Arrays& state, const Arrays& rows);

/// The arrays of terms that were traced in a body, and the same terms with what the op gave for those.
Arrays flattened(Terms& terms);
void refill(Terms& terms, Reader& reader);
void each_array(Terms& terms, const std::function<void(std::size_t operand, Array& x)>& visit);

/// One body under vmap, with the op's first operands replaced. The first `batches` of those are batches.
Arrays mapped_body(const Batched& batched, std::size_t body, std::size_t first, const Arrays& leading,
                   std::size_t batches, const Items& items);

/// Those of the items for which a flag is true.
Items among(const Items& items, const Array& flags);

/// `yes` for the items whose flag is true, and `no` for the others.
Arrays chosen(const Array& flags, Arrays yes, const Arrays& no);

/// Forward mode. Each value in a body travels with its tangent, and with that one's mask if any operand has one.
class ControlPush {
 public:
  ControlPush(const Step& step, const Derivatives& tangents);

  /// One body, with the op's first operands replaced.
  Arrays body(std::size_t which, std::size_t first, Pushed inputs);

  /// Gives `run` a turn of the last body, its state and its rows. Only the rows that have tangents take any.
  Pushed loop(std::size_t carries, const std::function<Arrays(const Function&, const Arrays&, const Arrays&)>& run);

  Pushed results_of(const Arrays& list) const;

 private:
  void append(Arrays& list, const Array& value, const std::optional<Derivative>& tangent) const;

  const Bodies& bodies_;
  const Derivatives& tangents_;
  Arrays operands_;
  std::size_t own_;
  bool with_masks_;
  std::vector<bool> live_;  // for each result, whether a tangent reaches it
};

}  // namespace fusible::detail
