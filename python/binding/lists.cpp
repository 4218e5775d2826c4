#include "lists.h"

#include <bit>
#include <cstring>

#include "ndarrays.h"

namespace fusible::python {
namespace {

constexpr std::int64_t most_elements = 1 << 26;  // so that a ragged list cannot claim much memory by its first row

bool is_list(nb::handle object) { return PyList_CheckExact(object.ptr()) || PyTuple_CheckExact(object.ptr()); }

auto item_reader(nb::handle list) { return PyList_CheckExact(list.ptr()) ? PyList_GetItem : PyTuple_GetItem; }

class Reader {
 public:
  explicit Reader(bool as_floats) : has_floats_(as_floats) {}

  std::optional<Array> read(nb::handle list) {
    std::int64_t size = 1;
    for (nb::handle first = list; is_list(first); first = item_reader(first)(first.ptr(), 0)) {
      const std::int64_t length = Py_SIZE(first.ptr());
      if (length == 0 || length > most_elements || length * size > most_elements || shape_.size() == max_rank)
        return std::nullopt;
      shape_.push_back(length);
      size *= length;
    }
    std::unique_ptr<std::int64_t[]> many;  // NOLINT(modernize-avoid-c-arrays): it is not cleared
    if (size > std::ssize(few_)) many = std::make_unique_for_overwrite<std::int64_t[]>(size);  // NOLINT
    words_ = next_ = many ? many.get() : few_.data();
    if (!add(list, 0)) return std::nullopt;
    const DType dtype = has_floats_ ? DType::float64 : DType::int64;
    if (!many) return detail::copy_of(words_, dtype, shape_);
    Dims strides = Dims::filled(shape_.size(), 1);
    for (std::size_t axis = shape_.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape_[axis];
    return copy_from({words_, dtype, shape_, strides});
  }

 private:
  // Reading one of our scalars may let another thread change the list, so each item is looked up afresh.
  bool add(nb::handle object, std::size_t axis) {
    if (axis == shape_.size()) return add_number(object);
    if (!is_list(object) || Py_SIZE(object.ptr()) != shape_[axis]) return false;
    const auto item_of = item_reader(object);
    for (Py_ssize_t i = 0; i < shape_[axis]; ++i) {
      const nb::object item = nb::borrow(item_of(object.ptr(), i));
      if (!item.is_valid()) throw nb::python_error();
      if (!add(item, axis + 1)) return false;
    }
    return true;
  }

  bool add_number(nb::handle object) {
    int overflow = 0;
    if (PyFloat_CheckExact(object.ptr())) {
      push(PyFloat_AsDouble(object.ptr()));
    } else if (PyLong_CheckExact(object.ptr())) {
      push(std::int64_t{PyLong_AsLongLongAndOverflow(object.ptr(), &overflow)});
    } else if (const std::optional<DType> dtype = numpy_scalar_dtype(object)) {
      if (dtype != DType::float64 && dtype != DType::int64) return false;
      std::int64_t word = 0;
      std::memcpy(&word, numpy_scalar_value(object), sizeof word);
      dtype == DType::int64 ? push(word) : push(std::bit_cast<double>(word));
    } else {
      const Array* array = held_array(object);
      if (array == nullptr || array->ndim() > 0 || array->is_traced() || array->is_weak()) return false;
      if (array->dtype() == DType::float64) {
        push(std::get<double>(array->item().value()));
      } else if (array->dtype() == DType::int64) {
        push(std::get<std::int64_t>(array->item().value()));
      } else {
        return false;
      }
    }
    return overflow == 0;
  }

  static std::int64_t as_float(std::int64_t value) {
    return std::bit_cast<std::int64_t>(static_cast<double>(value));
  }

  void push(std::int64_t value) { *next_++ = has_floats_ ? as_float(value) : value; }

  void push(double value) {
    if (!std::exchange(has_floats_, true)) std::transform(words_, next_, words_, as_float);
    *next_++ = std::bit_cast<std::int64_t>(value);
  }

  Shape shape_;
  std::array<std::int64_t, 32> few_;
  std::int64_t* words_ = nullptr;
  std::int64_t* next_ = nullptr;
  bool has_floats_;
};

}  // namespace

std::optional<Array> from_plain_list(nb::handle object, bool as_floats) {
  return is_list(object) ? Reader(as_floats).read(object) : std::nullopt;
}

}  // namespace fusible::python
