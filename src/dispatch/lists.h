#pragma once

#include "fusible/transforms.h"

// Cutting, joining and mapping the flat lists of arrays that ops and transforms pass around.
namespace fusible::detail {

/// Elements [begin, end) of a list.
inline Arrays part(const Arrays& arrays, std::size_t begin, std::size_t end) {
  return {arrays.begin() + static_cast<std::ptrdiff_t>(begin), arrays.begin() + static_cast<std::ptrdiff_t>(end)};
}

inline Arrays part(const Arrays& arrays, std::size_t begin) { return part(arrays, begin, arrays.size()); }

inline Arrays joined(Arrays first, const Arrays& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// `function` applied to each item.
template <class List, class Each>
auto each_of(const List& list, Each function) {
  std::vector<std::remove_cvref_t<std::invoke_result_t<Each, const typename List::value_type&>>> results;
  results.reserve(list.size());
  for (const auto& item : list) results.push_back(std::invoke(function, item));
  return results;
}

}  // namespace fusible::detail
