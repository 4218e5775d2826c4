// Highway 1.0.3's `Sorter` asks the kernel for random bytes at every call, which takes longer than sorting a
// hundred keys, and it offers no way to share a sort among threads. So with that version we enter its headers one
// level lower. Highway compiles this file once for each instruction set, and picks one at run time.
#include "backend/cpu/library/vqsort.h"

#include <algorithm>
#include <array>
#include <utility>

// CPUs without AVX2 take the library's own build, which picks SVE by itself. GCC 12 crashes on arm_sve.h here.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/library/vqsort.cpp"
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

// The first step of Highway's network sorts 16 vectors lane by lane, so each lane can take a short row.
constexpr std::size_t network_size = 16;

// Returns how many keys it has sorted, which leaves out less than a vector of rows.
template <class T, std::size_t... Column>
std::size_t sort_short_rows(std::span<T> keys, std::size_t length, std::index_sequence<Column...> /*columns*/) {
  constexpr std::size_t lanes = HWY_LANES(T);
  const simd::SortTag<T> tag;
  HWY_ALIGN T table[network_size][lanes];
  std::size_t done = 0;
  for (; done + lanes * length <= keys.size(); done += lanes * length) {
    T* const rows = keys.data() + done;
    for (std::size_t i = 0; i < length; ++i) {
      for (std::size_t lane = 0; lane < lanes; ++lane) table[i][lane] = rows[lane * length + i];
    }
    decltype(simd::Zero(tag)) columns[] = {
        (Column < length ? simd::Load(tag, table[Column]) : simd::Set(tag, hwy::LimitsMax<T>()))...};
    simd::detail::Sort16(tag, Ascending<T>(), columns[Column]...);
    (simd::Store(columns[Column], tag, table[Column]), ...);
    for (std::size_t i = 0; i < length; ++i) {
      for (std::size_t lane = 0; lane < lanes; ++lane) rows[lane * length + i] = table[i][lane];
    }
  }
  return done;
}

template <class T>
void sort(std::span<T> keys, std::size_t length) {
  if (length <= network_size)
    keys = keys.subspan(sort_short_rows(keys, length, std::make_index_sequence<network_size>()));
  HWY_ALIGN Workspace<T> workspace;
  // Unlucky pivots cost little, since heapsort takes over at this depth.
  const std::size_t deepest = 2 * hwy::CeilLog2(length) + 4;
  simd::detail::Generator random(length);
  for (T* row = keys.data(); row != keys.data() + keys.size(); row += length) {
    simd::detail::Recurse(simd::SortTag<T>(), Ascending<T>(), row, row + length, length, workspace.data(), random,
                          deepest);
  }
}

template <class T>
std::size_t split(std::span<T> keys) {
  std::array<T, 1023> sample;
  simd::detail::Generator random(keys.size());
  for (T& key : sample) key = keys[random() % keys.size()];
  sort<T>(sample, sample.size());
  HWY_ALIGN Workspace<T> workspace;
  const simd::SortTag<T> tag;
  return simd::detail::Partition(tag, Ascending<T>(), keys.data(), keys.size(),
                                 simd::Set(tag, sample[sample.size() / 2]), workspace.data());
}

#else

template <class T>
void sort(std::span<T> keys, std::size_t length) {
  const hwy::Sorter sorter;
  for (T* row = keys.data(); row != keys.data() + keys.size(); row += length)
    length <= 32 ? std::sort(row, row + length) : sorter(row, length, hwy::SortAscending());
}

template <class T>
std::size_t split(std::span<T> /*keys*/) {
  return 0;
}

#endif

void sort32(std::span<std::int32_t> keys, std::size_t length) { sort(keys, length); }
void sort64(std::span<std::int64_t> keys, std::size_t length) { sort(keys, length); }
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

void sort_keys(std::span<std::int32_t> keys, std::size_t length) {
  if (length > 1) HWY_DYNAMIC_DISPATCH(sort32)(keys, length);
}
void sort_keys(std::span<std::int64_t> keys, std::size_t length) {
  if (length > 1) HWY_DYNAMIC_DISPATCH(sort64)(keys, length);
}
std::size_t split_keys(std::span<std::int32_t> keys) { return HWY_DYNAMIC_DISPATCH(split32)(keys); }
std::size_t split_keys(std::span<std::int64_t> keys) { return HWY_DYNAMIC_DISPATCH(split64)(keys); }

}  // namespace fusible::detail::cpu
#endif
