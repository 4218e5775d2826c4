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

constexpr std::string_view add_text = R"(    if (rank == 0 || starts[order[rank - 1]] != start) {
      $T total = *element;
      for (i64 next = rank; next < count && starts[order[next]] == start; ++next) {
        const $T x = VALUE(next);
        total = $A;
      }
      *element = total;
    }
)";

}  // namespace

Sources write_sources(const Scattering& job, const Target& target) {
  constexpr auto unsigned_types = std::to_array<std::string_view>({"u8", "u16", "u32", "u64"});
  const DType part = component(job.dtype);
  const std::int64_t parts = is_complex(job.dtype) ? 2 : 1;
  const std::string_view type =
      job.adds && is_float(part) ? memory_type(part)
                                 : unsigned_types.at(std::countr_zero(static_cast<std::uint64_t>(itemsize(part))));
  const std::string_view sum = part == DType::boolean   ? "total || x"
                               : part == DType::float16 ? "to_half(from_half(total) + from_half(x))"
                                                        : "total + x";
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
  const std::string landing = filled(job.adds ? add_text : replace_text, {{'T', type}, {'A', sum}});
  draft.add(filled(element_text, {{'T', type}, {'L', landing}}));
  return {{draft.finish(ceil_div(job.count * job.block_size * parts, block_threads))}};
}

}  // namespace fusible::detail::gpu
