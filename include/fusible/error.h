#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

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

/// A program's text is wrong. The message starts with the line and column.
struct ParseError : ValueError {
  ParseError(const std::string& message, std::int64_t line, std::int64_t column)
      : ValueError(message), line(line), column(column) {}

  std::int64_t line;    ///< from 1
  std::int64_t column;  ///< from 1, in characters
};

/// A file cannot be read or written.
struct FileError : Error {
  FileError(const std::string& message, int code) : Error(message), code(code) {}

  int code;  ///< the system's errno
};

/// A fault in Fusible itself.
struct InternalError : Error {
  using Error::Error;
};

}  // namespace fusible
