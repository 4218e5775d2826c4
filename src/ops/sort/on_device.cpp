#include "ops/sort/on_device.h"

#include "ops/index/index_arrays.h"
#include "ops/view/along_axis.h"

namespace fusible::detail {

// Complex numbers are sorted by one key at a time, from the one that counts least.
Array order_on_device(const Array& rows, bool descending, Device device) {
  if (is_complex(rows.dtype())) {
    Array order = order_on_device(imag(rows), descending, device);
    for (const Array& key : {real(rows), 2 * astype(isnan(real(rows)), DType::int32) + isnan(imag(rows))}) {
      const Array next = order_on_device(take_along_axis(key, order, -1, Bounds::clamp), descending, device);
      order = take_along_axis(order, next, -1, Bounds::clamp);
    }
    return order;
  }
  const Array keys = contiguous(in_dtype(rows, at_least_32_bits(rows.dtype())), device);
  Array order = uninitialized({keys.shape(), DType::int64}, device);
  const std::int64_t length = keys.shape().back();
  call_library(RowOrders{keys.dtype(), keys.size() / length, length, descending}, std::array{keys, order}, device);
  return order;
}

std::optional<Array> search_on_device(const Array& sorted, const Array& values, bool right) {
  const auto is_inexact_in_float = [&](DType dtype) { return is_integer(dtype) && itemsize(dtype) == 8; };
  const DType common = promote_types(sorted.dtype(), values.dtype());
  const bool has_float = is_inexact(sorted.dtype()) || is_inexact(values.dtype());
  if (is_complex(common) ||
      (has_float && (is_inexact_in_float(sorted.dtype()) || is_inexact_in_float(values.dtype()))))
    return std::nullopt;
  const std::int64_t length = sorted.shape().back();
  const Array table = reshape(sorted, {-1});
  const Array sought = reshape(values, {sorted.size() / length, -1});
  const Array start = coordinates(sought, 0) * length;
  // NaN sorts last.
  const auto passes = [&](const Array& place) {
    const Array element = gather(table, {place}, Bounds::clamp);
    const Array is_before = right ? element <= sought : element < sought;
    return has_float ? is_before | (right ? isnan(sought) : isnan(sought) & !isnan(element)) : is_before;
  };
  Array place = start;
  for (std::int64_t left = length; left > 1; left -= left / 2)
    place = where(passes(place + (left / 2 - 1)), place + left / 2, place);
  return reshape(place - start + passes(place), values.shape());
}

}  // namespace fusible::detail
