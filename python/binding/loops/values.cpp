#include "values.h"

#include <fusible/strides.h>
#include "../ndarrays.h"
#include "walks.h"

namespace fusible::python::loops {
namespace {

using nb::handle;

constexpr Type other{Sort::other};

const std::array<handle, 3>& bound_names() {
  static const std::array<handle, 3> names{PyUnicode_InternFromString("start"), PyUnicode_InternFromString("stop"),
                                           PyUnicode_InternFromString("step")};
  return names;
}

bool read_int(handle object, std::int64_t& word) {
  int overflow = 0;
  word = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  return overflow == 0;
}

Type read_text(handle object) {
  constexpr Py_ssize_t longest = 64;
  Py_ssize_t size = 0;
  const char* text =
      PyUnicode_GetLength(object.ptr()) <= longest ? PyUnicode_AsUTF8AndSize(object.ptr(), &size) : nullptr;
  PyErr_Clear();
  const std::string_view view(text != nullptr ? text : "", size);
  return text != nullptr && view.find('\0') == std::string_view::npos ? text_type(view) : other;
}

Type python_type(DType dtype) { return {.sort = Sort::number, .dtype = dtype, .is_python = true}; }

Type read_number(handle object, Words words) {
  PyObject* raw = object.ptr();
  if (PyLong_CheckExact(raw) || PyBool_Check(raw))
    return read_int(object, words[0]) ? python_type(PyBool_Check(raw) ? DType::boolean : DType::int64) : other;
  if (PyFloat_CheckExact(raw)) {
    words[0] = std::bit_cast<std::int64_t>(PyFloat_AsDouble(raw));
    return python_type(DType::float64);
  }
  if (PyComplex_CheckExact(raw)) {
    words[0] = std::bit_cast<std::int64_t>(PyComplex_RealAsDouble(raw));
    words[1] = std::bit_cast<std::int64_t>(PyComplex_ImagAsDouble(raw));
    return python_type(DType::complex128);
  }
  const std::optional<DType> dtype = numpy_scalar_dtype(object);
  if (!dtype || dtype == DType::float16 || quick_dtype(object.type()) != dtype) return other;
  const std::int64_t size = itemsize(detail::component(*dtype));
  for (std::int64_t part = 0; part * size < itemsize(*dtype); ++part) {
    words[part] = 0;
    std::memcpy(&words[part], static_cast<const std::byte*>(numpy_scalar_value(object)) + part * size, size);
  }
  if (detail::is_signed(*dtype)) words[0] = words[0] << (64 - 8 * size) >> (64 - 8 * size);
  return {Sort::number, *dtype};
}

nb::object make_number(Type type, std::span<const std::int64_t> words) {
  const auto real = [&](int part) { return std::bit_cast<double>(words[part]); };
  if (type.is_python) {
    return checked(type.dtype == DType::int64     ? PyLong_FromLongLong(words[0])
                   : type.dtype == DType::float64 ? PyFloat_FromDouble(real(0))
                   : type.dtype == DType::boolean ? PyBool_FromLong(words[0])
                                                  : PyComplex_FromDoubles(real(0), real(1)));
  }
  if (type.dtype != DType::complex64) return make_numpy_scalar(words.data(), type.dtype);
  const std::array parts{static_cast<std::uint32_t>(words[0]), static_cast<std::uint32_t>(words[1])};
  return make_numpy_scalar(parts.data(), type.dtype);
}

}  // namespace

Type Values::read_array(handle object, Words words) {
  const bool is_ours = Py_TYPE(object.ptr()) == ndarray_type;
  const std::optional<DType> dtype = is_ours ? array_in(object).dtype() : exact_dtype(object);
  if (!dtype || dtype == DType::float16) return other;
  Dims strides;
  Elements elements{};
  if (is_ours) {
    Lent& lent = *lent_.emplace_back(std::make_unique<Lent>());
    lent.object = nb::borrow(object);
    if (!detail::is_direct_on_host() || !lent.loan.begin(array_in(object), detail::Loan::Terms::unless_lent))
      return other;
    for (const std::int64_t stride : lent.loan.strides()) strides.push_back(stride * itemsize(*dtype));
    elements = {.address = std::bit_cast<std::intptr_t>(lent.loan.data()),
                .shape = lent.loan.array().shape(),
                .strides = strides,
                .size = 0,
                .itemsize = itemsize(*dtype),
                .kind = 0,
                .is_contiguous = false};
  } else {
    elements = elements_of(held_.emplace_back(nb::borrow(object)));
  }
  const std::size_t rank = elements.shape.size();
  if (rank == 0 || rank > most_axes || ArrayWords::shape + 2 * rank > words.size()) return other;
  words[ArrayWords::address] = elements.address;
  words[ArrayWords::origin] = std::bit_cast<std::intptr_t>(object.ptr());
  words[ArrayWords::view] = 0;
  std::ranges::copy(elements.strides, std::ranges::copy(elements.shape, &words[ArrayWords::shape]).out);
  const bool is_writable = is_ours ? fusible::is_writable(array_in(object)) : is_writable_numpy_array(object);
  return {.sort = Sort::array,
          .dtype = *dtype,
          .rank = static_cast<std::uint8_t>(rank),
          .is_writable = is_writable && (elements.is_contiguous || has_distinct_elements(elements)),
          .is_dense = elements.strides.back() == elements.itemsize,
          .is_ours = is_ours};
}

Type Values::read_items(Sort sort, handle items, std::size_t first, Words words) {
  const auto count = static_cast<std::size_t>(PyTuple_Size(items.ptr()));
  if (count > words.size()) return other;
  std::vector<Type> types;
  for (std::size_t i = first; i < count; ++i) {
    // An item that has no words still takes the room of one, which bounds the depth.
    const Type type = read(PyTuple_GetItem(items.ptr(), static_cast<Py_ssize_t>(i)), words.first(words.size() - 1));
    if (type == other) return other;
    types.push_back(type);
    words = words.subspan(words_of(type));
  }
  return type_with_items(sort, types);
}

Type Values::read(handle object, Words words) {
  PyObject* raw = object.ptr();
  if (words.size() < 3) return other;
  if (is_numpy_array(object) || Py_TYPE(raw) == ndarray_type) return read_array(object, words);
  if (raw == Py_None) return {Sort::none};
  if (PyTuple_CheckExact(raw)) return read_items(Sort::tuple, object, 0, words);
  if (PyList_CheckExact(raw))
    return std::cmp_less(PyList_Size(raw), words.size()) ? read_items(Sort::list, nb::tuple(object), 0, words)
                                                         : other;
  if (PyUnicode_CheckExact(raw)) return read_text(object);
  const auto part = [&](int i) { return nb::getattr(object, bound_names()[i]); };
  if (PySlice_Check(raw)) return read_items(Sort::slice, nb::make_tuple(part(0), part(1), part(2)), 0, words);
  if (PyRange_Check(raw))
    return read_int(part(0), words[0]) && read_int(part(1), words[1]) && read_int(part(2), words[2])
               ? Type{Sort::range}
               : other;
  if (!is_walk(object)) return read_number(object, words);
  return PyTuple_GetItem(raw, 0) == Py_Ellipsis
             ? read(handle(PyTuple_GetItem(raw, 1))[nb::slice(nb::none(), nb::none(), nb::int_(-1))], words)
             : read_items(Sort::zip, object, 1, words);
}

nb::object Values::view_of_ours(handle base, const Memory& memory) {
  detail::Loan loan;
  const std::optional<Array> view =
      loan.begin(array_in(base), detail::Loan::Terms::unless_lent) ? loan.view_of(memory) : std::nullopt;
  nb::object result = wrap([&] { return view ? *view : copy_from(memory); }, ndarray_type);  // it has no elements
  set_base(result, base);
  return result;
}

nb::object Values::make_array(Type type, std::span<const std::int64_t> words) {
  const std::int64_t origin = words[ArrayWords::origin];
  const bool is_made = (origin & 1) != 0;
  const auto find = [&](std::span<const std::int64_t> key) {
    const auto found =
        std::ranges::find_if(made_, [&](const auto& one) { return std::ranges::equal(one.first, key); });
    return found != made_.end() ? found->second : nb::object();
  };
  const std::span origin_key = words.subspan(ArrayWords::origin, 1);
  nb::object base = is_made ? find(origin_key) : nb::borrow(std::bit_cast<PyObject*>(origin));
  if (!base.is_valid()) {
    const std::span shape = shape_of_made(origin);
    const void* elements = std::bit_cast<const void*>(origin - 1);
    base = type.is_ours ? wrap([&] { return detail::copy_of(elements, type.dtype, Shape(shape)); }, ndarray_type)
                        : new_numpy_array(type.dtype, shape, elements);
    made_.emplace_back(origin_key, base);
  }
  if (words[ArrayWords::view] == 0) return base;
  if (nb::object view = find(words); view.is_valid()) return view;

  std::int64_t address = words[ArrayWords::address];
  const std::span shape = words.subspan(ArrayWords::shape, type.rank);
  const std::span strides = words.subspan(ArrayWords::shape + type.rank);
  if (!type.is_ours) {
    if (is_made) address += elements_of(base).address - (origin - 1);
    return made_.emplace_back(words, numpy_view(base, {address, shape, strides, 0, 0, 0, false})).second;
  }
  Memory memory = share(array_in(base));
  memory.data =
      std::bit_cast<void*>(is_made ? address + std::bit_cast<std::int64_t>(memory.data) - (origin - 1) : address);
  memory.shape = Shape(shape);
  memory.strides = Dims(strides);
  for (std::int64_t& stride : memory.strides) stride /= itemsize(type.dtype);
  return made_.emplace_back(words, view_of_ours(base, memory)).second;
}

nb::object Values::make(Type type, std::span<const std::int64_t> words) {
  if (type.sort == Sort::number) return make_number(type, words);
  if (type.sort == Sort::array) return make_array(type, words);
  if (type.sort == Sort::range) return handle(&PyRange_Type)(words[0], words[1], words[2]);
  if (type.sort == Sort::none) return nb::none();
  nb::list items;
  for (const Type item : items_of(type)) {
    items.append(make(item, words.first(words_of(item))));
    words = words.subspan(words_of(item));
  }
  return type.sort == Sort::slice ? handle(&PySlice_Type)(*items) : nb::tuple(items);
}

}  // namespace fusible::python::loops
