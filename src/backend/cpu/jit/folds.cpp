#include "backend/cpu/jit/folds.h"

#include <algorithm>

namespace fusible::detail::cpu::jit {

using Form = Instruction::Form;

// No register survives a call.
Folds::Folds(const Body& body, MachineCode& code, const Target& target, Writer& out)
    : target_(target), out_(out), groups_(static_cast<int>(reduction_lanes) / target.lanes()) {
  std::int32_t accumulators = 0;
  for (std::int32_t stream = 0; stream < std::ssize(code.walks); ++stream) {
    if (!code.walks[stream].folds) continue;
    folds_.push_back({stream, body.streams[stream], code.walks[stream].reduction, accumulators});
    accumulators += groups_ * folds_.back().parts();
  }
  code.pinned = code.routines.empty() ? std::min(accumulators, target.registers / 2) : 0;
  code.frame_homes = accumulators - code.pinned;
}

Vreg Folds::recall(std::int32_t accumulator) { return out_.add({.form = Form::recall, .stream = accumulator}); }

void Folds::retain(std::int32_t accumulator, Vreg value) {
  out_.append({.form = Form::retain, .sources = {value, no_vreg, no_vreg}, .stream = accumulator});
}

// As a Fold does it. Not every target has the extremes of 64-bit integers.
Vreg Folds::combine(const Fold& fold, Vreg total, Vreg x) {
  const Type type = register_type(fold.format);
  const bool is_min = fold.reduction == Reduction::min;
  if (fold.reduction == Reduction::sum) return out_.apply(Prim::add, type, total, x);
  if (type == Type::i64 && target_.mask_registers == 0)
    return out_.choose(out_.apply(Prim::lt, type, is_min ? x : total, is_min ? total : x), {x, {}}, {total, {}},
                       true);
  const Vreg extreme = out_.apply(is_min ? Prim::min : Prim::max, type, x, total);
  return is_float(type) ? out_.choose(out_.apply(Prim::ne, type, x, x), {x, {}}, {extreme, {}}, is_wide(type))
                        : extreme;
}

void Folds::start_row() {
  for (const Fold& fold : folds_) {
    const Vreg identity = out_.constant(identity_bits(fold.reduction, fold.format), fold.parts() == 2);
    for (int i = 0; i < groups_ * fold.parts(); ++i) retain(fold.first + i, identity);
  }
}

// Unless the vectors make whole turns of the groups, each moves its group to the back.
void Folds::add(std::int32_t stream, std::span<const Parts> values, int earlier, int all) {
  const Fold& fold = *std::ranges::find(folds_, stream, &Fold::stream);
  const bool rotates = all % groups_ != 0;
  for (int copy = 0; copy < std::ssize(values); ++copy) {
    for (int part = 0; part < fold.parts(); ++part) {
      const int group = rotates ? 0 : (earlier + copy) % groups_;
      const Vreg before = recall(fold.accumulator(group, part));
      Vreg total = combine(fold, before, values[copy].regs[part]);
      if (out_.partial()) {
        const Vreg exists = out_.existing_lanes(static_cast<int>(itemsize(fold.format)), part);
        total = out_.choose(exists, {total, {}}, {before, {}}, fold.parts() == 2);
      }
      for (int later = 1; rotates && later < groups_; ++later)
        retain(fold.accumulator(later - 1, part), recall(fold.accumulator(later, part)));
      retain(fold.accumulator(rotates ? groups_ - 1 : group, part), total);
    }
  }
}

void Folds::end_row() {
  for (const Fold& fold : folds_) {
    for (int i = 0; i < groups_ * fold.parts(); ++i) {
      out_.append({.form = Form::deposit,
                   .sources = {recall(fold.first + i), no_vreg, no_vreg},
                   .immediate = i / fold.parts(),
                   .stream = fold.stream,
                   .offset = i % fold.parts() * target_.vector_bytes});
    }
  }
}

}  // namespace fusible::detail::cpu::jit
