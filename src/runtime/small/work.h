#pragma once

#include "backend/cpu/program.h"
#include "core/counters.h"
#include "runtime/profiler.h"
#include "runtime/small/small.h"

// What the files of the small tier share.
namespace fusible::detail {

/// Room for a small array of any dtype. Each input of a map has its own, and the others are for its caller.
enum class Bench : std::uint8_t { first_input, second_input, third_input, values, partials };
cpu::Address bench(Bench which);

inline cpu::Address address_in(const Node& node, const Layout& layout) {
  return cpu::address_of(node.buffer.data()) + layout.offset * itemsize(node.dtype);
}

/// Copies between layouts of one shape, whose offsets the addresses already include. They must not overlap.
void copy_strided(cpu::Address to, const Layout& to_layout, cpu::Address from, const Layout& from_layout,
                  std::int64_t size);

/// Whether the tier can read this array. Unless it is a constant, it then has a buffer.
inline bool can_read(const Array& x) { return is_at_hand(Handle::node(x)) || store_small(Handle::node(x)); }

/// Writes an elementwise node in C order. The inputs can be read, and none of them lies there.
void map_into(cpu::Address to, const Formula& formula, DType dtype, const Shape& shape,
              std::span<const Input> inputs);

/// The elements of `x` in C order and in `dtype`, which may be on the bench for values.
cpu::Address in_one_row(const Array& x, DType dtype);

/// Casts and broadcasts a value to part of a node with a buffer, which it does not overlap.
void cast_into(const Node& target, const Layout& part, const Input& value);

inline NodeRef allocated(DType dtype, const Shape& shape) {
  return Node::data(Buffer::allocate(count(shape) * itemsize(dtype)), dtype, shape);
}

/// Where the result of an op is fixed, as its inputs are met.
class Home {
 public:
  void meet(const Node& input) {
    if (input.home) device_ = input.home;
  }

  /// A node that floats is computed on the default device.
  bool is_host() const { return !Backend::has_other_devices || device_ || detail::is_host(default_device()); }
  std::optional<Device> device() const { return device_; }

 private:
  std::optional<Device> device_;
};

/// Runs one op, and counts it as a kernel that writes so many bytes.
template <class Run>
void launch_small(const Formula& formula, std::int64_t bytes, Run run) {
  counters().kernels_launched += 1;
  if (!is_profiling.load(std::memory_order_relaxed)) return run();
  const Stopwatch stopwatch;
  run();
  stopwatch.report_library_call(name(formula), bytes);
}

}  // namespace fusible::detail
