// Highway 1.0.3's `Sorter` asks the kernel for random bytes at every call, which takes longer than sorting a
// hundred keys, and it offers no way to share a sort among threads. So with that version we enter its headers one
// level lower. Highway compiles this file once for each instruction set, and picks one at run time.
#include "backend/cpu/vqsort.h"

#include <algorithm>
#include <array>

// CPUs without AVX2 take the library's own build.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/vqsort.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/sort/traits-inl.h>
#include <hwy/contrib/sort/vqsort-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace fusible::detail::cpu::HWY_NAMESPACE {
namespace {

#if HWY_MAJOR == 1 && HWY_MINOR == 0 && HWY_PATCH == 3 && HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2

namespace simd = hwy::HWY_NAMESPACE;

template <class T>
using Ascending = simd::detail::SharedTraits<simd::detail::TraitsLane<simd::detail::OrderAscending<T>>>;

template <class T>
using Workspace = std::array<T, hwy::SortConstants::BufNum<T>(HWY_LANES(T))>;

template <class T>
void sort(std::span<T> keys) {
  HWY_ALIGN Workspace<T> workspace;
  // Unlucky pivots cost little, since heapsort takes over at this depth.
  const std::size_t deepest = 2 * hwy::CeilLog2(keys.size()) + 4;
  simd::detail::Generator random(keys.size());
  simd::detail::Recurse(simd::SortTag<T>(), Ascending<T>(), keys.data(), keys.data() + keys.size(), keys.size(),
                        workspace.data(), random, deepest);
}

template <class T>
std::size_t split(std::span<T> keys) {
  std::array<T, 1023> sample;
  simd::detail::Generator random(keys.size());
  for (T& key : sample) key = keys[random() % keys.size()];
  sort<T>(sample);
  HWY_ALIGN Workspace<T> workspace;
  const simd::SortTag<T> tag;
  return simd::detail::Partition(tag, Ascending<T>(), keys.data(), keys.size(),
                                 simd::Set(tag, sample[sample.size() / 2]), workspace.data());
}

#else

template <class T>
void sort(std::span<T> keys) {
  if (keys.size() <= 32) return std::sort(keys.begin(), keys.end());
  hwy::Sorter()(keys.data(), keys.size(), hwy::SortAscending());
}

template <class T>
std::size_t split(std::span<T> /*keys*/) {
  return 0;
}

#endif

void sort32(std::span<std::int32_t> keys) { sort(keys); }
void sort64(std::span<std::int64_t> keys) { sort(keys); }
std::size_t split32(std::span<std::int32_t> keys) { return split(keys); }
std::size_t split64(std::span<std::int64_t> keys) { return split(keys); }

}  // namespace
}  // namespace fusible::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fusible::detail::cpu {

HWY_EXPORT(sort32);
HWY_EXPORT(sort64);
HWY_EXPORT(split32);
HWY_EXPORT(split64);

void sort_keys(std::span<std::int32_t> keys) {
  if (keys.size() > 1) HWY_DYNAMIC_DISPATCH(sort32)(keys);
}
void sort_keys(std::span<std::int64_t> keys) {
  if (keys.size() > 1) HWY_DYNAMIC_DISPATCH(sort64)(keys);
}
std::size_t split_keys(std::span<std::int32_t> keys) { return HWY_DYNAMIC_DISPATCH(split32)(keys); }
std::size_t split_keys(std::span<std::int64_t> keys) { return HWY_DYNAMIC_DISPATCH(split64)(keys); }

}  // namespace fusible::detail::cpu
#endif
