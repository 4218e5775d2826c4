#pragma once

#include "fusible/memory.h"

// Sharing a device's memory. For Fusible's own Python binding, and no part of the API.
namespace fusible::detail {

/// Elements of any dtype among those of `x`, which is shared while the view lives. The strides, and the offset from
/// the first element of `x`, count bytes. Throws ValueError if they are not aligned, or leave the memory.
Array view_of_bytes(const Array& x, DType dtype, const Layout& bytes);

/// NumPy's `x.view(dtype)`.
Array reinterpreted(const Array& x, DType dtype);

/// As `borrow`, for memory that says only its type of device, and not that it is ready, and whose strides count
/// bytes. Later work waits for what is queued on `stream`, unless that is null.
Array borrow_from_stream(Memory memory, int dlpack_type, void* stream);

bool has_float64(Device device);

/// A device as DLPack's type and number, and back, unless no back end has that type.
std::pair<int, int> to_dlpack(Device device);
std::optional<Device> from_dlpack(int type, int number);

/// An address as DLPack's data and offset, and such data as an address, or null if the device does not know it.
std::pair<void*, std::int64_t> dlpack_data(Device device, void* address);
void* dlpack_address(Device device, void* data);

}  // namespace fusible::detail
