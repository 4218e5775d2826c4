// The sums that a convolution is made of, for arrays that no transform sees.
#include "backend/cpu/library/sliding.h"

#include "dispatch/library.h"
#include "dispatch/op.h"
#include "dispatch/transform.h"
#include "fusible/detail/numpy_rules.h"
#include "runtime/settings.h"

namespace fusible::detail {
namespace {

struct Sliding {
  static constexpr std::string_view name = "convolve";
  static constexpr Nature nature{.fewest = 2, .most = 2, .has_text = false};
  std::int64_t before;
  std::int64_t after;

  Spec infer(const Call& call) const {
    const Array& signal = call.array(0);
    const Array& taps = call.array(1);
    if (signal.ndim() != 1 || taps.ndim() != 1 || taps.size() == 0 || taps.size() > signal.size() || before < 0 ||
        after < 0 || signal.dtype() != taps.dtype() || !is_float(signal.dtype()) || is_half(signal.dtype()))
      fail<ValueError>("{}: {} cannot slide over {}", name, to_string(taps.spec()), to_string(signal.spec()));
    return {{before + signal.size() + after - taps.size() + 1}, signal.dtype()};
  }

  Array compute(const Call& call, const Specs& results) const {
    const Array& signal = call.array(0);
    const DType dtype = signal.dtype();
    const Array line =
        contiguous(concat({zeros({before}, dtype), signal, zeros({after + cpu::SlidingSums::slack}, dtype)}, 0));
    const Array taps = contiguous(call.array(1));
    Array sums = uninitialized(results[0]);
    const cpu::Isa isa = settings().isa;
    run_on_host({line, taps, sums}, static_cast<double>(sums.size()) * static_cast<double>(taps.size()) / 8,
                [&](Buffers at) {
                  cpu::run({dtype, at[0], before, signal.size(), at[1], taps.size(), at[2], sums.size()}, isa);
                });
    return sums;
  }
};

}  // namespace

Array sliding_sums(const Array& signal, const Array& taps, std::int64_t before, std::int64_t after) {
  return execute_all({Described(Sliding{before, after}),
                      std::array<Operand, 2>{ordinary("convolve", signal), ordinary("convolve", taps)}})[0];
}

}  // namespace fusible::detail
