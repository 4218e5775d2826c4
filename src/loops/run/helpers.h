#pragma once

#include "loops/run/views.h"

// The other helpers. Where the last bits of a result depend on how it is computed, they call the routine that
// Python or NumPy would, so that a turn gives the same bits whether it is compiled or not.
namespace fusible::detail::loops {

/// A function of libm, on the first one or two arguments. Its result replaces the first.
template <class T>
struct Libm : Helper {
  explicit Libm(T (*function)(T, T)) : function(function) {}
  bool run(Frame& frame) const;

  T (*function)(T, T);
};

/// libm's `pow`, which it calls for a square only if that lies close to the middle between two floats.
double pow_as_libm(double x, double y);

/// The first argument to the power of the second, which is not negative.
struct IntegerPower : Helper {
  explicit IntegerPower(bool wraps) : wraps(wraps) {}
  bool run(Frame& frame) const;

  bool wraps;  ///< rather than failing past 64 bits
};

/// A builtin of Python's on numbers. The result must have the type that it had for a sample.
struct PythonCall : Helper {
  PythonCall(Host::Caller caller, Type builtin, std::vector<Type> types, Type result)
      : caller(caller), builtin(builtin), types(std::move(types)), result(result) {}
  bool run(Frame& frame) const;

  Host::Caller caller;
  Type builtin;
  std::vector<Type> types;
  Type result;
};

/// One element of a ufunc. Each operand has four words, and then the result does.
struct ScalarUfunc : Helper {
  explicit ScalarUfunc(Ufunc ufunc) : ufunc(std::move(ufunc)) {}
  bool run(Frame& frame) const;

  Ufunc ufunc;
};

/// The arguments are a count, the address and stride of two vectors, and the address of the result.
struct Dot : Helper {
  Dot(Routines routines, std::int64_t size, bool copies_reversed)
      : dot(routines.dot), size(size), copies_reversed(copies_reversed) {}
  bool run(Frame& frame) const;

  decltype(Routines::dot) dot;
  std::int64_t size;
  bool copies_reversed;  ///< as `numpy.dot` does, so that BLAS can take them
};

/// The arguments are m, n and p, and then the address and two strides of each factor and of the result.
struct Product : Helper {
  Product(Ufunc matmul, bool copies_strided) : matmul(std::move(matmul)), copies_strided(copies_strided) {}
  bool run(Frame& frame) const;

  Ufunc matmul;
  bool copies_strided;  ///< as `numpy.dot` does
};

/// The arguments are the address of the result, that of the terms, the stride of their last axis, and their shape.
/// The terms are in C order apart from that stride, and there are some.
struct Reduce : Helper {
  Reduce(Ufunc ufunc, std::optional<int> identity, std::size_t rank, std::uint32_t axes)
      : ufunc(std::move(ufunc)), identity(identity), rank(rank), axes(axes) {}
  bool run(Frame& frame) const;

  Ufunc ufunc;
  std::optional<int> identity;
  std::size_t rank;
  std::uint32_t axes;
};

/// The arguments are the address and count of contiguous elements. The position replaces the first.
struct FindExtreme : Helper {
  explicit FindExtreme(decltype(Routines::argmin_and_argmax)::value_type find) : find(find) {}
  bool run(Frame& frame) const;

  decltype(Routines::argmin_and_argmax)::value_type find;
};

/// The longest vector that a Select takes. From there, NumPy's own time counts for more than the interpreter's.
inline constexpr std::int64_t most_selected = 2048;

/// Reads or writes the items of an array that a vector of integers or booleans selects. The arguments are the
/// address, stride and length of that vector; the address of the items in C order, and the stride between them;
/// and the address, shape and strides of the array. How many there are replaces the
/// first.
struct Select : Helper {
  Select(DType selector, DType dtype, std::size_t rank, bool writes)
      : selector(selector), dtype(dtype), rank(rank), writes(writes) {}
  bool run(Frame& frame);

  DType selector;
  DType dtype;
  std::size_t rank;
  bool writes;
  Saver saver;
};

}  // namespace fusible::detail::loops
