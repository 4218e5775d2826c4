#pragma once

#include <map>

#include "loops/run/frame.h"

namespace fusible::detail::loops {

/// What is known of a form before any types are.
struct Chart {
  explicit Chart(const Form& form);

  bool is_live(int step, int reg) const { return (live[step * stride + reg / 64] >> reg % 64 & 1) != 0; }

  std::vector<bool> is_assigned;  ///< for each register, as a parameter is too
  std::vector<bool> is_joint;     ///< for each step, whether something jumps to it
  std::vector<int> depths;        ///< for each step, how many loops it is in
  std::size_t stride;
  std::vector<std::uint64_t> live;  ///< whether a register may be read, from a step on, before it is written
};

/// The inputs that a loop's programs have asked for. Each has a slot in the frame, and the variables that the loop
/// assigns have the first.
struct Inputs {
  std::vector<Input> all;
  std::vector<int> assigned;  ///< the register of each of those
  std::map<const Form*, Chart> charts;

  const Chart& chart_of(const Form& form) { return charts.try_emplace(&form, form).first->second; }
};

}  // namespace fusible::detail::loops
