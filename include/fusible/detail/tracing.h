#pragma once

#include "fusible/indexing.h"
#include "fusible/program.h"

// For Fusible's own Python binding, and no part of the API.
namespace fusible::detail {

struct InPlace;

bool is_under_trace();
bool is_under_batch();

/// Whether `x` is from outside a trace or a batch that is running, so that a write to it would happen only once.
bool is_out_of_reach(const Array& x);

/// `value`, which is `x[index]`, where a traced 0-d array of integers stands for Python's integer. So with no other
/// array in the index the result is a view, as it is in the direct code.
Array view_at(const Array& x, const Selectors& index, Array value);

/// `Op::real` or `Op::imag` of a traced complex array, as a view.
Array view_of_part(const Array& z, Op part);

/// The text of a program. Throws ValueError if it is past the limits of `parse`.
std::string loadable_text(const Program& program);

/// A traced function that treats its arguments as the plain one does: it may write to them, and return views.
class Replay {
 public:
  /// Traces `f` on arguments like these. Throws TypeError if running the trace would differ from calling `f`.
  Replay(const Function& f, const Arrays& models);

  /// The results, for arguments like the models. Any further arrays are those whose values the trace has taken.
  /// It does nothing, and gives nothing, where only the plain function would be right, as when a written argument
  /// overlaps another array.
  std::optional<Arrays> operator()(const Arrays& arguments) const;

  bool writes() const;

 private:
  std::shared_ptr<const InPlace> staged_;
};

}  // namespace fusible::detail
