// Arrays to and from DLPack capsules. The Python files speak the protocol around them.
#include "dlpack.h"

#include <fusible/detail/device_sharing.h>

namespace fusible::python {
namespace {

// The structures of DLPack 1.x, whose layout is fixed. Distributions still carry a header that lacks the last.
struct Tensor {
  void* data;
  std::int32_t device_type;
  std::int32_t device_id;
  std::int32_t ndim;
  nb::dlpack::dtype dtype;
  std::int64_t* shape;
  std::int64_t* strides;
  std::uint64_t byte_offset;
};

struct Unversioned {
  static constexpr const char* name = "dltensor";
  static constexpr const char* used_name = "used_dltensor";
  Tensor tensor;
  void* context;
  void (*deleter)(Unversioned*);
};

struct Versioned {
  static constexpr const char* name = "dltensor_versioned";
  static constexpr const char* used_name = "used_dltensor_versioned";
  std::uint32_t major;
  std::uint32_t minor;
  void* context;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  Tensor tensor;
};

constexpr std::uint64_t read_only = 1;
constexpr std::uint64_t is_copied = 2;

template <class Managed>
nb::object to_capsule(Memory given, Managed managed) {
  struct Export {
    Memory memory;
    Managed managed;
  };
  auto whole = std::make_unique<Export>(Export{std::move(given), managed});
  Memory& memory = whole->memory;
  const auto [device_type, device_id] = detail::to_dlpack(memory.device);
  const auto [data, offset] = detail::dlpack_data(memory.device, memory.data);
  whole->managed.tensor = {data,
                           device_type,
                           device_id,
                           static_cast<std::int32_t>(memory.shape.size()),
                           dlpack_dtype(memory.dtype),
                           memory.shape.begin(),
                           memory.strides.begin(),
                           static_cast<std::uint64_t>(offset)};
  whole->managed.context = whole.get();
  whole->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->context); };
  // A consumer renames the capsule, and is then the one to call the deleter.
  PyObject* capsule = PyCapsule_New(&whole->managed, Managed::name, [](PyObject* self) {
    if (PyCapsule_IsValid(self, Managed::name) == 0) return;
    const nb::error_scope pending;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, Managed::name));
    unused->deleter(unused);
  });
  if (capsule == nullptr) throw nb::python_error();
  std::ignore = whole.release();
  return nb::steal(capsule);
}

nb::object export_array(const Array& x, std::uintptr_t stream, bool versioned, bool copied) {
  Memory memory = share_on_device(x, reinterpret_cast<void*>(stream));
  const std::uint64_t flags = (memory.writable ? 0 : read_only) | (copied ? is_copied : 0);
  if (versioned) return to_capsule(std::move(memory), Versioned{1, 0, nullptr, nullptr, flags, {}});
  if (!memory.writable)
    throw nb::buffer_error("__dlpack__: the array is read-only, which only DLPack 1.0 and later can say");
  return to_capsule(std::move(memory), Unversioned{});
}

DType dtype_from(const nb::dlpack::dtype& given) {
  for (int i = 0; i < dtype_count; ++i) {
    if (dlpack_dtype(static_cast<DType>(i)) == given) return static_cast<DType>(i);
  }
  throw nb::buffer_error("from_dlpack: the dtype is not one of Fusible's");
}

Memory memory_from(const Tensor& tensor) {
  const std::optional<Device> device = detail::from_dlpack(tensor.device_type, tensor.device_id);
  if (!device) throw nb::buffer_error("from_dlpack: the array is on a kind of device that Fusible cannot use");
  if (tensor.ndim < 0 || std::cmp_greater(tensor.ndim, max_rank))
    throw nb::buffer_error("from_dlpack: the array has more than 32 axes");
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  void* start = detail::dlpack_address(*device, tensor.data);
  if (start == nullptr && tensor.data != nullptr)
    throw nb::buffer_error("from_dlpack: another library's OpenCL memory cannot be shared; ask for device='cpu'");
  Memory memory{.data = static_cast<std::byte*>(start) + tensor.byte_offset,
                .dtype = dtype_from(tensor.dtype),
                .shape = Shape(std::span(tensor.shape, rank)),
                .strides = Dims::filled(rank, 0),
                .device = *device};
  std::uint64_t dense = 1;  // no strides mean C order
  for (std::size_t axis = rank; axis-- > 0; dense *= memory.shape[axis])
    memory.strides[axis] = tensor.strides != nullptr ? tensor.strides[axis] : static_cast<std::int64_t>(dense);
  return memory;
}

template <class Managed>
Array from_capsule(nb::handle capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::name));
  if (managed == nullptr) throw nb::python_error();
  bool writable = false;  // an unversioned capsule cannot say, and JAX gives such a one for its immutable arrays
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->major != 1) throw nb::buffer_error("from_dlpack: only version 1 of DLPack is understood");
    writable = (managed->flags & read_only) == 0;
  }
  Memory memory = memory_from(managed->tensor);
  memory.writable = writable;
  PyCapsule_SetName(capsule.ptr(), Managed::used_name);
  memory.owner = std::shared_ptr<Managed>(managed, [](Managed* self) {
    if (self->deleter != nullptr && nb::is_alive()) self->deleter(self);
  });
  return borrow(memory).to_device(memory.device);
}

}  // namespace

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  using enum nb::dlpack::dtype_code;
  const detail::Kind kind = detail::kind(dtype);
  const auto code = dtype == DType::bfloat16                 ? Bfloat
                    : kind == detail::Kind::boolean          ? Bool
                    : kind == detail::Kind::signed_integer   ? Int
                    : kind == detail::Kind::unsigned_integer ? UInt
                    : kind == detail::Kind::floating         ? Float
                                                             : Complex;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * itemsize(dtype)), 1};
}

void bind_dlpack(nb::module_& module) {
  module.def("to_capsule", export_array);
  module.def("from_capsule", [](nb::handle capsule) {
    const bool is_versioned = PyCapsule_IsValid(capsule.ptr(), Versioned::name) != 0;
    return wrap(is_versioned ? from_capsule<Versioned>(capsule) : from_capsule<Unversioned>(capsule));
  });
}

}  // namespace fusible::python
