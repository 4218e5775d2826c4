#include "kernel/parameter.h"

#include <libdivide.h>

#include "core/half.h"
#include "kernel/body.h"

namespace fusible::detail {
namespace {

// The bits of one part, with a signed integer extended to 64.
std::uint64_t widened(const Element& element, DType dtype, int part) {
  if (dtype == DType::boolean) return element.bytes[0] != std::byte{0} ? 1 : 0;  // any other byte is true
  const std::int64_t size = itemsize(component(dtype));
  std::uint64_t bits = 0;
  std::memcpy(&bits, element.bytes.data() + part * size, sizeof bits);
  const std::int64_t unused = 64 - 8 * size;
  bits <<= unused;
  bits = is_signed(dtype) ? static_cast<std::uint64_t>(static_cast<std::int64_t>(bits) >> unused) : bits >> unused;
  if (dtype == DType::bfloat16) return bits << 16;
  return dtype == DType::float16 ? std::bit_cast<std::uint32_t>(from_half(static_cast<std::uint16_t>(bits))) : bits;
}

}  // namespace

std::uint64_t derived_bits(const Parameter& parameter, const Element& element) {
  using enum Parameter::Part;
  const std::uint64_t bits = widened(element, parameter.dtype, parameter.part == imaginary ? 1 : 0);
  if (parameter.part == real || parameter.part == imaginary) return bits;

  const std::uint64_t divisor = is_signed(parameter.dtype) && static_cast<std::int64_t>(bits) < 0 ? -bits : bits;
  if (divisor <= 1) return 0;  // libdivide refuses these; all zeros divide by 1
  if (parameter.part == first_shift) return 1;
  const int bits_of_divisor = std::bit_width(divisor - 1);
  if (parameter.part == short_second_shift) return bits_of_divisor - 1;
  if (parameter.part == short_multiplier)
    return (((std::uint64_t{1} << bits_of_divisor) - divisor) << 16) / divisor + 1;
  const auto part_of = [&](auto divider) -> std::uint64_t {
    return parameter.part == multiplier ? divider.magic : divider.more;
  };
  return is_wide(register_type(parameter.dtype))
             ? part_of(libdivide::libdivide_u64_branchfree_gen(divisor))
             : part_of(libdivide::libdivide_u32_branchfree_gen(static_cast<std::uint32_t>(divisor)));
}

}  // namespace fusible::detail
