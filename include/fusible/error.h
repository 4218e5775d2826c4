#pragma once

#include <stdexcept>

namespace fusible {

/// The base of every error that Fusible throws. The subclasses match the exceptions that NumPy raises.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An argument has a wrong shape or value.
struct ValueError : Error {
  using Error::Error;
};

/// An operand has a dtype that the function does not take.
struct TypeError : Error {
  using Error::Error;
};

/// An index is out of range or malformed.
struct IndexError : Error {
  using Error::Error;
};

/// An axis is out of range.
struct AxisError : Error {
  using Error::Error;
};

/// An integer scalar does not fit the dtype that it must take.
struct OverflowError : Error {
  using Error::Error;
};

/// Memory ran out. It is the only error that evaluation can throw, and every array stays usable.
struct MemoryError : Error {
  using Error::Error;
};

/// A fault in Fusible itself.
struct InternalError : Error {
  using Error::Error;
};

}  // namespace fusible
