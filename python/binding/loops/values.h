#pragma once

#include <fusible/detail/loops.h>

#include "../fronts.h"

// Python's objects as the types and words of a compiled loop, and back.
namespace fusible::python::loops {

using namespace detail::loops;

/// The values of one run. It keeps the memory of their arrays where it is.
class Values {
 public:
  /// Gives `other` for all but numbers, arrays, ranges, None, short strings, and short tuples, lists and slices of
  /// those.
  Type read(nb::handle object, Words words);

  /// Two arrays that are one in the loop become one object.
  nb::object make(Type type, std::span<const std::int64_t> words);

 private:
  Type read_array(nb::handle object, Words words);
  Type read_items(Sort sort, nb::handle items, std::size_t first, Words words);
  nb::object make_array(Type type, std::span<const std::int64_t> words);
  nb::object view_of_ours(nb::handle base, const Memory& memory);

  struct Lent {
    nb::object object;
    detail::Loan loan;
  };
  std::vector<std::unique_ptr<Lent>> lent_;
  std::vector<nb::object> held_;
  std::vector<std::pair<std::span<const std::int64_t>, nb::object>> made_;
};

}  // namespace fusible::python::loops
