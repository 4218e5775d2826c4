// Writing through indices that have been sorted. Of the values that land on one element, the thread of the first
// adds them all in their order, or that of the last writes its own. So the bits are the CPU's.

#include "backend/gpu/library/sources.h"
#include "backend/gpu/source/draft.h"

namespace fusible::detail::gpu {
namespace {

// Each part of a complex number has a thread of its own.
constexpr std::string_view element_text = R"(
  const i64 at = (i64)BLOCK * block_threads + THREAD, rank = at / (size * parts), inside = at - rank * size * parts;
  if (rank < count) {
    const i64 part = inside & (parts - 1), j = inside >> (parts - 1), start = starts[order[rank]];
    GLOBAL $T* const element = target + (start + (is_run ? j : offsets[j])) * parts + part;
#define VALUE(rank) values[repeats ? part : order[rank] * size * parts + inside]
$L  }
)";

constexpr std::string_view replace_text =
    R"(    if (rank + 1 == count || starts[order[rank + 1]] != start) *element = VALUE(rank);
)";

constexpr std::string_view combine_text = R"(    if (rank == 0 || starts[order[rank - 1]] != start) {
      $T total = *element;
      for (i64 next = rank; next < count && starts[order[next]] == start; ++next) {
        const $T x = VALUE(next);
        const $W a = $X;
        const $W b = $Y;
        const $W c = $A;
        total = $Z;
      }
      *element = total;
    }
)";

// What `a` becomes when `b` lands on it.
std::string_view combination(Landing landing, DType dtype) {
  switch (landing) {
    case Landing::multiplies: return is_float(dtype) ? "a * b" : "1u * a * b";
    case Landing::max: return "a >= b || a != a ? a : b";
    case Landing::min: return "a <= b || a != a ? a : b";
    case Landing::fmax: return "a >= b || b != b ? a : b";
    case Landing::fmin: return "a <= b || b != b ? a : b";
    case Landing::bit_and: return "a & b";
    case Landing::bit_or: return "a | b";
    case Landing::bit_xor: return "a ^ b";
    default: return dtype == DType::boolean ? "a || b" : "a + b";
  }
}

std::string combining_text(Landing landing, DType dtype, std::string_view type) {
  const auto widened = [&](std::string_view element) {
    return dtype == DType::float16    ? fmt::format("from_half({})", element)
           : dtype == DType::bfloat16 ? fmt::format("f32_of((u32){} << 16)", element)
                                      : std::string(element);
  };
  const std::string_view narrowed = dtype == DType::float16 ? "to_half(c)"
                                    : dtype == DType::bfloat16
                                        ? "c != c ? (bits_of_f32(c) >> 16 & 0x8000) | 0x7fc0 "
                                          ": (bits_of_f32(c) + 0x7fff + (bits_of_f32(c) >> 16 & 1)) >> 16"
                                        : "c";
  return filled(combine_text, {{'T', type},
                               {'W', is_half(dtype) ? "f32" : type},
                               {'X', widened("total")},
                               {'Y', widened("x")},
                               {'A', combination(landing, dtype)},
                               {'Z', narrowed}});
}

}  // namespace

Sources write_sources(const Scattering& job, const Target& target) {
  constexpr auto unsigned_types = std::to_array<std::string_view>({"u8", "u16", "u32", "u64"});
  const DType part = component(job.dtype);
  const std::int64_t parts = is_complex(job.dtype) ? 2 : 1;
  const bool replaces = job.landing == Landing::replaces;
  const bool compares = job.landing >= Landing::max && job.landing <= Landing::fmin;
  const std::string_view type =
      !replaces && !is_half(part) && (is_float(part) || compares)
          ? memory_type(part)
          : unsigned_types.at(std::countr_zero(static_cast<std::uint64_t>(itemsize(part))));
  Draft draft(target);
  draft.output(type, "target", in_buffer(0));
  draft.input("i64", "starts", in_buffer(1));
  draft.input("i64", "order", in_buffer(2));
  draft.input("i64", "offsets", in_buffer(3));
  draft.input(type, "values", in_buffer(4));
  draft.number("count", job.count);
  draft.number("size", job.block_size);
  draft.number("parts", parts);
  draft.number("is_run", job.is_run ? 1 : 0);
  draft.number("repeats", job.repeats_value ? 1 : 0);
  const std::string landing = replaces ? std::string(replace_text) : combining_text(job.landing, part, type);
  draft.add(filled(element_text, {{'T', type}, {'L', landing}}));
  return {{draft.finish(ceil_div(job.count * job.block_size * parts, block_threads))}};
}

}  // namespace fusible::detail::gpu
