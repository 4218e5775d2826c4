#include "fusible/detail/device_sharing.h"

#include "core/fail.h"
#include "dispatch/placement.h"
#include "dispatch/transform.h"

namespace fusible::detail {
namespace {

// A GPU faults on an element that is not aligned, and its BLAS loads a complex number whole.
Array borrow_aligned(std::string_view function, Memory memory) {
  const std::int64_t size = itemsize(memory.dtype);
  bool is_aligned = reinterpret_cast<std::intptr_t>(memory.data) % size == 0;
  for (std::size_t axis = 0; axis < memory.shape.size(); ++axis) {
    is_aligned &= memory.shape[axis] == 1 || memory.strides[axis] % size == 0;
    memory.strides[axis] /= size;
  }
  if (!is_aligned && count(memory.shape) > 0)
    fail<ValueError>("{}: on a GPU, elements of {} must lie at multiples of {} bytes; use a copy", function,
                     name(memory.dtype), size);
  return borrow(memory);
}

Backend* backend_for(int dlpack_type) {
  for (Backend* backend : Backend::all()) {
    if (std::ranges::count(backend->dlpack_types(), dlpack_type) > 0) return backend;
  }
  return nullptr;
}

}  // namespace

Array view_of_bytes(const Array& array, DType dtype, const Layout& bytes) {
  const Array x = ordinary("view", array);
  const EngineLock lock;
  check_dtype_on("view", dtype, x.device());
  const Memory whole = share_on_device(x);
  if (count(bytes.shape) > 0) {
    const Span span = span_of(bytes);
    const std::int64_t start = Handle::layout(x).offset * itemsize(x.dtype());
    if (start + span.first < 0 || start + span.last + itemsize(dtype) > Handle::node(x).bytes())
      fail<ValueError>("view: it would reach outside the array's memory");
  }
  return borrow_aligned("view",
                        {static_cast<std::byte*>(whole.data) + bytes.offset, dtype, bytes.shape, bytes.strides,
                         whole.writable, std::shared_ptr<void>(whole.data, OwnMemory{whole.owner}), whole.device});
}

Array reinterpreted(const Array& x, DType dtype) {
  Layout bytes{x.shape(), Handle::layout(x).strides, 0};
  const std::int64_t from = itemsize(x.dtype());
  const std::int64_t to = itemsize(dtype);
  for (std::int64_t& stride : bytes.strides) stride *= from;
  if (from == to) return view_of_bytes(x, dtype, bytes);
  if (x.ndim() == 0)
    fail<ValueError>("view: a 0-d array of {} cannot become {}, whose size differs", name(x.dtype()), name(dtype));
  const std::int64_t length = x.shape().back() * from;
  if (length > from && x.size() > 0 && bytes.strides.back() != from)
    fail<ValueError>("view: to change the size of the elements, the last axis must be contiguous");
  if (length % to != 0)
    fail<ValueError>("view: the {} bytes of the last axis do not divide into elements of {}", length, name(dtype));
  bytes.shape.back() = length / to;
  bytes.strides.back() = to;
  return view_of_bytes(x, dtype, bytes);
}

Array borrow_from_stream(Memory memory, int dlpack_type, void* stream) {
  check_shape("asarray", memory.shape, memory.dtype);
  if (memory.strides.size() != memory.shape.size())
    fail<ValueError>("asarray: shape {} and strides {} differ in length", describe(memory.shape),
                     describe(memory.strides));
  const EngineLock lock;
  Backend& backend = *backend_for(dlpack_type);
  const Device usual = default_device();
  const std::optional<int> holder = backend.holder_of(count(memory.shape) > 0 ? memory.data : nullptr);
  memory.device = backend.device(holder.value_or(&Backend::of(usual) == &backend ? Backend::number(usual) : 0));
  if (stream != nullptr) backend.order_after(memory.device, stream);
  return borrow_aligned("asarray", std::move(memory));
}

bool has_float64(Device device) {
  const EngineLock lock;
  return Backend::of(device).has_float64(device);
}

std::pair<int, int> to_dlpack(Device device) {
  return {Backend::of(device).dlpack_types()[0], Backend::number(device)};
}

std::optional<Device> from_dlpack(int type, int number) {
  Backend* backend = backend_for(type);
  return backend != nullptr ? std::optional(backend->device(number)) : std::nullopt;
}

std::pair<void*, std::int64_t> dlpack_data(Device device, void* address) {
  const EngineLock lock;
  return Backend::of(device).handle_of(device, address);
}

void* dlpack_address(Device device, void* data) {
  const EngineLock lock;
  return Backend::of(device).address_of(device, data);
}

}  // namespace fusible::detail
