// A Fourier transform is linear, so it is its own derivative, and its adjoint runs the other way.
#include "autodiff/op_rules.h"
#include "fusible/elementwise.h"
#include "fusible/indexing.h"
#include "ops/fourier.h"
#include "ops/linalg/matrices.h"
#include "ops/slabs.h"

namespace fusible::detail {
namespace {

Sparse push_transform(const Step& step, const Sparse& tangents) {
  return {apply_all(step.op, {tangents[0].value()}, step.attributes.options)[0]};
}

// Whether each term of half a spectrum also stands for its conjugate in the other half.
Array is_doubled(const Array& half, const Array& signal, std::int64_t axis) {
  const Array k = coordinates(half, axis);
  return (k != 0) & (2 * k != extent_of(signal, axis));
}

Sparse pull_fft(const Step& step, const std::vector<bool>& /*active*/, const Sparse& cotangents) {
  const auto [axis, scale, inverse] = step.attributes.options;
  return {apply_all(Op::fft, {cotangents[0].value()}, {axis, scale, inverse == 0})[0]};
}

// An option cannot be a symbol, so there the whole spectrum is transformed.
Sparse pull_rfft(const Step& step, const std::vector<bool>& /*active*/, const Sparse& cotangents) {
  const auto [axis, scale, unused] = step.attributes.options;
  const Array& x = step.array(0);
  const Array& g = cotangents[0].value();
  const std::int64_t n = x.shape()[x.ndim() + axis];
  if (n < 0) return {apply_all(Op::fft, {zero_extended(g, coordinates(x, axis), axis)}, {axis, scale, 1})[0]};
  return {apply_all(Op::irfft, {where(is_doubled(g, x, axis), 0.5 * g, g)}, {axis, scale, n})[0]};
}

Sparse pull_irfft(const Step& step, const std::vector<bool>& /*active*/, const Sparse& cotangents) {
  const auto [axis, scale, n] = step.attributes.options;
  const Array half = apply_all(Op::rfft, {cotangents[0].value()}, {axis, scale})[0];
  return {where(is_doubled(step.array(0), step.results[0], axis), 2 * half, half)};
}

constexpr auto rules = std::to_array<OpRules>({
    {Op::fft, push_transform, pull_fft, nullptr, Reach::line},
    {Op::rfft, push_transform, pull_rfft, nullptr, Reach::line},
    {Op::irfft, push_transform, pull_irfft, nullptr, Reach::line},
});

}  // namespace

std::span<const OpRules> fft_rules() { return rules; }

}  // namespace fusible::detail
