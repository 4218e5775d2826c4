#include "ndarrays.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>
#define NO_IMPORT_UFUNC
#define PY_UFUNC_UNIQUE_SYMBOL fusible_unused_ufunc_api
#include <numpy/ufuncobject.h>

#include <fusible/strides.h>
#include "convert.h"

namespace fusible::python {
namespace {

// These references are never given up, so they stay valid while the interpreter exits.
constinit std::array<PyArray_Descr*, numpy_dtype_count> descriptors{};
constinit std::array<PyTypeObject*, numpy_dtype_count> scalar_types{};
constinit std::array<allocfunc, numpy_dtype_count> scalar_allocators{};

PyArrayObject* as_array(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

PyArray_Descr* descriptor(DType dtype) {
  if (dtype != DType::bfloat16) return descriptors[static_cast<std::size_t>(dtype)];
  return reinterpret_cast<PyArray_Descr*>(nb::getattr(bfloat16_object(), "dtype").ptr());  // which keeps it
}

std::optional<DType> dtype_of(PyArray_Descr* given) {
  const auto* found = std::ranges::find(descriptors, given);
  if (found == descriptors.end() && PyDataType_ISNUMBER(given) && PyDataType_METADATA(given) == nullptr &&
      !PyDataType_HASFIELDS(given))
    found = std::ranges::find_if(descriptors, [&](PyArray_Descr* one) { return PyArray_EquivTypes(one, given); });
  return found != descriptors.end() ? std::optional(static_cast<DType>(found - descriptors.begin())) : std::nullopt;
}

// A type of its own, so that `lender_of` can tell these owners from others.
struct Release {
  void operator()(void* ndarray) const {
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire gil;
    Py_DECREF(static_cast<PyObject*>(ndarray));
  }
};

// This runs without the GIL. Once we hold the only way to an array, nothing else can change what is read here.
bool is_abandoned(const void* owner) {
  auto* object = static_cast<PyObject*>(const_cast<void*>(owner));
  for (; object != nullptr && PyArray_CheckExact(object); object = PyArray_BASE(as_array(object))) {
    if (Py_REFCNT(object) > 1 || reinterpret_cast<PyArrayObject_fields*>(object)->weakreflist != nullptr) break;
    if (PyArray_CHKFLAGS(as_array(object), NPY_ARRAY_OWNDATA)) return PyArray_BASE(as_array(object)) == nullptr;
  }
  return false;
}

// The allocator of one array, whose first block is ours. NumPy asks it for others when the array is resized.
struct Gift {
  PyDataMem_Handler handler;
  std::shared_ptr<void> owner;
  void* data;
  std::size_t bytes;

  bool holds(const void* block) const { return owner != nullptr && block == data; }

  static void release(void* context, void* block, std::size_t /*bytes*/) {
    Gift& gift = *static_cast<Gift*>(context);
    if (!gift.holds(block)) return std::free(block);
    gift.owner.reset();
  }

  static void* resize(void* context, void* block, std::size_t bytes) {
    const Gift& gift = *static_cast<Gift*>(context);
    if (!gift.holds(block)) return std::realloc(block, bytes);
    void* other = std::malloc(bytes);
    if (other == nullptr) return nullptr;
    std::memcpy(other, block, std::min(bytes, gift.bytes));
    release(context, block, 0);
    return other;
  }
};

nb::object array_over(Memory& memory) {
  for (std::int64_t& stride : memory.strides) stride *= itemsize(memory.dtype);
  numpy_dtype(memory.dtype).inc_ref();
  return checked(PyArray_NewFromDescr(
      &PyArray_Type, descriptor(memory.dtype), static_cast<int>(memory.shape.size()), memory.shape.begin(),
      memory.strides.begin(), memory.data, memory.writable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
}

nb::capsule keeper_of(std::shared_ptr<void> owner) {
  return {new std::shared_ptr<void>(std::move(owner)),
          [](void* pointer) noexcept { delete static_cast<std::shared_ptr<void>*>(pointer); }};
}

PyArrayObject_fields& all_fields(nb::handle ndarray) {
  return *reinterpret_cast<PyArrayObject_fields*>(ndarray.ptr());
}

// Arrays of NumPy's that nothing else can reach, for each number of axes. Making one and freeing it would take as
// long as a short call. The GIL guards them.
struct SpareViews {
  std::array<PyObject*, 8> views;
  std::size_t count;
};
constinit std::array<SpareViews, 5> spare_views{};

// Every scalar of ours has its value right after the header.
static_assert(offsetof(PyBoolScalarObject, obval) == sizeof(PyObject) &&
              offsetof(PyCDoubleScalarObject, obval) == sizeof(PyObject));

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  const nb::object make_dtype = nb::module_::import_("numpy").attr("dtype");
  for (int i = 0; i < numpy_dtype_count; ++i) {
    descriptors[i] = reinterpret_cast<PyArray_Descr*>(
        make_dtype(std::string(name(static_cast<DType>(i))).c_str()).release().ptr());
    scalar_types[i] = descriptors[i]->typeobj;
    scalar_allocators[i] = reinterpret_cast<allocfunc>(PyType_GetSlot(scalar_types[i], Py_tp_alloc));
  }
}

nb::handle numpy_array_type() { return &PyArray_Type; }
nb::handle numpy_dtype(DType dtype) { return reinterpret_cast<PyObject*>(descriptor(dtype)); }

nb::handle bfloat16_object() {
  static constinit nb::handle object;
  if (!object.is_valid()) object = nb::getattr(nb::module_::import_("fusible._bfloat16"), "bfloat16").release();
  return object;
}

bool is_numpy_array(nb::handle object) { return PyArray_Check(object.ptr()); }
bool is_numpy_subclass(nb::handle object) { return !PyArray_CheckExact(object.ptr()) && is_numpy_array(object); }
bool is_numpy_scalar(nb::handle object) { return PyArray_IsScalar(object.ptr(), Generic); }
bool is_numpy_dtype(nb::handle object) { return PyArray_DescrCheck(object.ptr()); }

bool is_plain_numpy_array(nb::handle object) {
  return PyArray_CheckExact(object.ptr()) && std::cmp_less_equal(PyArray_NDIM(as_array(object)), max_rank) &&
         dtype_of(PyArray_DESCR(as_array(object)));
}

bool is_c_ordered(nb::handle ndarray) {
  return PyArray_NDIM(as_array(ndarray)) < 2 || PyArray_IS_C_CONTIGUOUS(as_array(ndarray));
}

Elements elements_of(nb::handle ndarray) {
  PyArrayObject* array = as_array(ndarray);
  const auto rank = static_cast<std::size_t>(PyArray_NDIM(array));
  std::int64_t size = 1;
  for (std::size_t axis = 0; axis < rank; ++axis) size *= PyArray_DIMS(array)[axis];
  return {std::bit_cast<std::intptr_t>(PyArray_DATA(array)),
          {PyArray_DIMS(array), rank},
          {PyArray_STRIDES(array), rank},
          size,
          PyArray_ITEMSIZE(array),
          PyArray_DESCR(array)->kind,
          PyArray_ISONESEGMENT(array)};
}

std::optional<Memory> memory_of(nb::handle ndarray, bool has_owner) {
  PyArrayObject* array = as_array(ndarray);
  if (!is_plain_numpy_array(ndarray) || !PyArray_ISALIGNED(array)) return std::nullopt;
  Memory memory{.data = PyArray_DATA(array),
                .dtype = *dtype_of(PyArray_DESCR(array)),
                .writable = PyArray_ISWRITEABLE(array) != 0,
                .is_abandoned = is_abandoned};
  const std::int64_t size = itemsize(memory.dtype);
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    if (PyArray_STRIDE(array, axis) % size != 0) return std::nullopt;
    memory.shape.push_back(PyArray_DIM(array, axis));
    memory.strides.push_back(PyArray_STRIDE(array, axis) / size);
  }
  if (has_owner) memory.owner = std::shared_ptr<void>(ndarray.inc_ref().ptr(), Release());
  return memory;
}

DType dtype_of_plain(nb::handle ndarray) { return dtype_of(PyArray_DESCR(as_array(ndarray))).value(); }

std::optional<DType> quick_dtype(nb::handle object) {
  PyObject* raw = object.ptr();
  if (raw == reinterpret_cast<PyObject*>(&PyFloat_Type)) return DType::float64;
  if (PyArray_DescrCheck(raw)) return dtype_of(reinterpret_cast<PyArray_Descr*>(raw));
  const auto* found = std::ranges::find(scalar_types, reinterpret_cast<PyTypeObject*>(raw));
  if (found != scalar_types.end()) return static_cast<DType>(found - scalar_types.begin());
  if (raw == reinterpret_cast<PyObject*>(&PyLong_Type)) return DType::int64;
  if (raw == reinterpret_cast<PyObject*>(&PyBool_Type)) return DType::boolean;
  if (raw == reinterpret_cast<PyObject*>(&PyComplex_Type)) return DType::complex128;
  PyArray_Descr* named = nullptr;
  if (!PyUnicode_CheckExact(raw)) return std::nullopt;
  if (PyArray_DescrConverter(raw, &named) == NPY_FAIL) PyErr_Clear();
  const nb::object owned = nb::steal(reinterpret_cast<PyObject*>(named));
  return named != nullptr ? dtype_of(named) : std::nullopt;
}

bool is_fresh(nb::handle ndarray) {
  PyArrayObject* array = as_array(ndarray);
  return Py_REFCNT(ndarray.ptr()) == 1 && PyArray_CHKFLAGS(array, NPY_ARRAY_OWNDATA | NPY_ARRAY_CARRAY) &&
         PyArray_BASE(array) == nullptr && all_fields(ndarray).weakreflist == nullptr &&
         is_plain_numpy_array(ndarray);
}

nb::handle base_of_numpy_array(nb::handle ndarray) { return PyArray_BASE(as_array(ndarray)); }

nb::object begin_view(const detail::Loan& loan) {
  const Array& x = loan.array();
  SpareViews* spares =
      x.ndim() < spare_views.size() && x.dtype() != DType::bfloat16 ? &spare_views[x.ndim()] : nullptr;
  if (spares == nullptr || spares->count == 0) {
    Memory memory{loan.data(), x.dtype(), x.shape(), loan.strides(), is_writable(x)};
    return array_over(memory);
  }
  nb::object view = nb::steal(spares->views[--spares->count]);
  PyArrayObject_fields& fields = all_fields(view);
  fields.data = static_cast<char*>(loan.data());
  if (fields.descr != descriptor(x.dtype())) {
    numpy_dtype(x.dtype()).inc_ref();
    Py_DECREF(reinterpret_cast<PyObject*>(std::exchange(fields.descr, descriptor(x.dtype()))));
  }
  const Dims& steps = loan.strides();
  for (std::size_t axis = 0; axis < x.ndim(); ++axis) {
    fields.dimensions[axis] = x.shape()[axis];
    fields.strides[axis] = steps[axis] * itemsize(x.dtype());
  }
  fields.flags = NPY_ARRAY_ALIGNED | (is_writable(x) ? NPY_ARRAY_WRITEABLE : 0);
  PyArray_UpdateFlags(as_array(view), NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_F_CONTIGUOUS);
  return view;
}

// With no room to extend the loan, the view would dangle, so that ends the process.
// NOLINTNEXTLINE(bugprone-exception-escape)
void end_view(nb::object view, const detail::Loan& loan) noexcept {
  PyArrayObject_fields& fields = all_fields(view);
  if (Py_REFCNT(view.ptr()) > 1) {
    if (fields.base == nullptr) fields.base = keeper_of(loan.extended()).release().ptr();
    return;
  }
  const auto rank = static_cast<std::size_t>(fields.nd);
  const bool is_untouched = fields.base == nullptr && fields.weakreflist == nullptr &&
                            fields._buffer_info == nullptr && (fields.flags & NPY_ARRAY_OWNDATA) == 0;
  if (is_untouched && rank < spare_views.size() && spare_views[rank].count < spare_views[rank].views.size())
    spare_views[rank].views[spare_views[rank].count++] = view.release().ptr();
}

nb::object lender_of(const Array& x) {
  const std::shared_ptr<void> owner = detail::lender_of(x);
  return std::get_deleter<Release>(owner) != nullptr ? nb::borrow(static_cast<PyObject*>(owner.get())) : nb::none();
}

nb::object give_to_numpy(Memory memory) {
  nb::object array = array_over(memory);
  const PyDataMemAllocator allocator{
      nullptr, [](void*, std::size_t bytes) { return std::malloc(bytes); },
      [](void*, std::size_t count, std::size_t size) { return std::calloc(count, size); }, Gift::resize,
      Gift::release};
  auto* gift = new Gift{{"fusible", 1, allocator},
                        std::move(memory.owner),
                        memory.data,
                        static_cast<std::size_t>(PyArray_NBYTES(as_array(array)))};
  gift->handler.allocator.ctx = gift;
  nb::capsule handler(gift, "mem_handler", [](void* pointer) noexcept { delete static_cast<Gift*>(pointer); });
  reinterpret_cast<PyArrayObject_fields*>(array.ptr())->mem_handler = handler.release().ptr();
  PyArray_ENABLEFLAGS(as_array(array), NPY_ARRAY_OWNDATA);
  return array;
}

nb::object view_as_numpy(Memory memory) {
  nb::object view = array_over(memory);
  if (PyArray_SetBaseObject(as_array(view), keeper_of(std::move(memory.owner)).release().ptr()) < 0)
    throw nb::python_error();
  // NumPy lets an array be made writable again only if its base is another that is.
  return memory.writable ? checked(PyArray_View(as_array(view), nullptr, nullptr)) : view;
}

nb::object numpy_view(nb::handle base, const Elements& elements) {
  PyArray_Descr* dtype = PyArray_DESCR(as_array(base));
  Py_INCREF(reinterpret_cast<PyObject*>(dtype));
  nb::object view = checked(PyArray_NewFromDescr(
      &PyArray_Type, dtype, static_cast<int>(elements.shape.size()), elements.shape.data(), elements.strides.data(),
      std::bit_cast<void*>(elements.address), PyArray_FLAGS(as_array(base)) & ~NPY_ARRAY_OWNDATA, nullptr));
  if (PyArray_SetBaseObject(as_array(view), base.inc_ref().ptr()) < 0) throw nb::python_error();
  return view;
}

nb::object new_numpy_array(DType dtype, std::span<const std::int64_t> shape, const void* elements) {
  numpy_dtype(dtype).inc_ref();
  nb::object array = checked(PyArray_Empty(static_cast<int>(shape.size()), shape.data(), descriptor(dtype), 0));
  std::memcpy(PyArray_DATA(as_array(array)), elements, PyArray_NBYTES(as_array(array)));
  return array;
}

std::optional<DType> exact_dtype(nb::handle object) {
  if (!PyArray_CheckExact(object.ptr()) || !PyArray_ISALIGNED(as_array(object))) return std::nullopt;
  PyArray_Descr* given = PyArray_DESCR(as_array(object));
  const std::optional<DType> dtype = dtype_of(given);
  return dtype && given->typeobj == descriptor(*dtype)->typeobj ? dtype : std::nullopt;
}

// NumPy marks the results of `broadcast_arrays` by the top bit of their flags.
bool is_writable_numpy_array(nb::handle ndarray) {
  return PyArray_ISWRITEABLE(as_array(ndarray)) && PyArray_FLAGS(as_array(ndarray)) >= 0;
}

bool has_distinct_elements(const Elements& x) {
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    std::int64_t reach = x.itemsize;
    for (std::size_t other = 0; other < x.shape.size(); ++other) {
      if (other != axis && std::abs(x.strides[other]) <= std::abs(x.strides[axis]))
        reach += std::abs(x.strides[other]) * (x.shape[other] - 1);
    }
    if (x.shape[axis] > 1 && std::abs(x.strides[axis]) < reach) return false;
  }
  return true;
}

detail::loops::Ufunc loop_of_ufunc(nb::handle ufunc, int place, std::vector<DType> dtypes) {
  const auto* fields = reinterpret_cast<PyUFuncObject*>(ufunc.ptr());
  return {std::move(dtypes), fields->functions[place], fields->data != nullptr ? fields->data[place] : nullptr};
}

detail::loops::Routines routines_of(DType dtype) {
  const PyArray_ArrFuncs* functions = PyDataType_GetArrFuncs(descriptor(dtype));
  return {functions->dotfunc, {functions->argmin, functions->argmax}};
}

std::optional<DType> numpy_scalar_dtype(nb::handle object) {
  PyTypeObject* type = Py_TYPE(object.ptr());
  if (type == &PyDoubleArrType_Type) return DType::float64;
  if (type == &PyLongLongArrType_Type) return DType::int64;
  if (type == &PyULongLongArrType_Type) return DType::uint64;
  const auto* found = std::ranges::find(scalar_types, type);
  return found != scalar_types.end() ? std::optional(static_cast<DType>(found - scalar_types.begin()))
                                     : std::nullopt;
}

const void* numpy_scalar_value(nb::handle scalar) { return scalar.ptr() + 1; }

nb::object make_numpy_scalar(const void* value, DType dtype) {
  if (dtype == DType::boolean || dtype == DType::bfloat16)
    return checked(PyArray_Scalar(const_cast<void*>(value), descriptor(dtype), nullptr));
  const auto row = static_cast<std::size_t>(dtype);
  nb::object scalar = checked(scalar_allocators[row](scalar_types[row], 0));
  const auto size = static_cast<std::size_t>(itemsize(dtype));
  size == 8 ? std::memcpy(scalar.ptr() + 1, value, 8) : std::memcpy(scalar.ptr() + 1, value, size);
  return scalar;
}

}  // namespace fusible::python
