#include "backend/cpu/sweep/unroll.h"

#include "backend/cpu/sweep/sweep.h"
#include "kernel/builder.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::int64_t fewest_elements = 1 << 16;  // a smaller nest would not repay a program for its own length
constexpr std::int64_t most_instructions = 256;
constexpr double finishing_cycles = 1.75;  // what a sweep spends on each result, beside its terms

bool can_unroll(const Pass& pass) {
  const std::int64_t terms = reduced_length(pass);
  const auto is_plain_output = [](const Access& access) { return access.written && !access.reduction; };
  return pass.reduced > 0 && !pass.laned && terms <= reduction_steps && count(pass.extents) >= fewest_elements &&
         terms * std::ssize(pass.body.instrs) <= most_instructions &&
         std::ranges::none_of(pass.accesses, is_plain_output);
}

// As a Fold does it. Starting from the identity matters only to a sum, where it turns -0.0 into 0.0.
Value combine(Reduction reduction, std::optional<Value> total, Value x) {
  if (!total) return reduction == Reduction::sum && is_float(x.type()) ? 0 + x : x;
  if (reduction == Reduction::sum) return *total + x;
  if (reduction == Reduction::product) return *total * x;
  const Value extreme = reduction == Reduction::min ? min(x, *total) : max(x, *total);
  return is_float(x.type()) ? select(isnan(x), x, extreme) : extreme;
}

class Unroller {
 public:
  explicit Unroller(const Pass& pass)
      : pass_(pass), builder_(Body{{}, pass.body.functions, {}, {}}), streams_(pass.accesses.size()) {}

  Pass run() {
    std::vector<std::optional<Value>> totals(pass_.body.stores.size());
    for (std::int64_t term = 0; term < reduced_length(pass_); ++term) {
      const std::vector<Value> values = emit_term(term);
      for (std::size_t i = 0; i < totals.size(); ++i) {
        const Store& store = pass_.body.stores[i];
        totals[i] = combine(pass_.accesses[store.stream].reduction.value(), totals[i], values[store.value]);
      }
    }
    for (std::size_t i = 0; i < totals.size(); ++i)
      builder_.store(add_stream(pass_.body.stores[i].stream, 0), totals[i].value());
    return {Shape(std::span(pass_.extents).first(kept_axes())),
            0,
            false,
            builder_.finish(),
            std::move(accesses_),
            pass_.parameters};
  }

 private:
  std::size_t kept_axes() const { return pass_.extents.size() - pass_.reduced; }

  std::int32_t add_stream(std::size_t old, std::int64_t shift) {
    Access& access = accesses_.emplace_back(pass_.accesses[old]);
    access.offset += shift;
    access.strides = Dims(std::span(pass_.accesses[old].strides).first(kept_axes()));
    access.reduction.reset();
    return builder_.add_stream(pass_.body.streams[old]);
  }

  std::vector<Value> emit_term(std::int64_t term) {
    for (std::size_t old = 0; old < streams_.size(); ++old) {
      if (pass_.accesses[old].written) continue;
      std::int64_t shift = 0;
      std::int64_t rest = term;
      for (std::size_t axis = pass_.extents.size(); axis-- > kept_axes(); rest /= pass_.extents[axis])
        shift += rest % pass_.extents[axis] * pass_.accesses[old].strides[axis];
      if (term == 0 || shift != streams_[old].shift) streams_[old] = {add_stream(old, shift), shift};
    }
    std::vector<Value> values;
    for (Instr instr : pass_.body.instrs) {
      for (ValueId& arg : instr.args) {
        if (arg != no_value) arg = values[arg].id;
      }
      if (instr.prim == Prim::load || instr.prim == Prim::gather)
        instr.immediate = streams_[instr.immediate].number;
      values.push_back(builder_.emit(instr));
    }
    return values;
  }

  // What stands for one of the old streams in the current term.
  struct Stream {
    std::int32_t number;
    std::int64_t shift;
  };

  const Pass& pass_;
  Builder builder_;
  std::vector<Stream> streams_;
  std::vector<Access> accesses_;
};

}  // namespace

std::optional<Kernel> unroll_short_reductions(const Kernel& kernel, Isa isa) {
  if (std::ranges::none_of(kernel.passes, can_unroll)) return std::nullopt;
  Kernel result = kernel;
  for (Pass& pass : result.passes) {
    if (!can_unroll(pass)) continue;
    Pass unrolled = Unroller(pass).run();
    const auto terms = static_cast<double>(reduced_length(pass));
    if (map_cycles(unrolled, isa) < terms * reduce_cycles(pass, isa) + finishing_cycles) pass = std::move(unrolled);
  }
  return result;
}

}  // namespace fusible::detail::cpu
