// Basic indexing, writes, and the in-place forms of ops.
#include <algorithm>

#include "core/fail.h"
#include "fusible/elementwise.h"
#include "fusible/linalg.h"
#include "ops/apply.h"
#include "ops/dtype_rules.h"
#include "ops/shape_rules.h"
#include "runtime/record.h"
#include "runtime/write.h"

namespace fusible {

using namespace detail;

namespace {

// As Python's slice.indices.
void append_slice(Layout& view, const Slice& slice, std::int64_t extent, std::int64_t stride) {
  if (slice.step == 0) fail<ValueError>("index: a slice's step cannot be zero");
  const std::int64_t step = std::max(slice.step, -std::numeric_limits<std::int64_t>::max());
  const std::int64_t low = step > 0 ? 0 : -1;
  const std::int64_t high = extent + low;
  const auto bound = [&](const std::optional<std::int64_t>& given, std::int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, low, high) : otherwise;
  };
  const std::int64_t start = bound(slice.start, step > 0 ? low : high);
  const std::int64_t stop = bound(slice.stop, step > 0 ? high : low);
  const std::int64_t reach = step > 0 ? stop - start : start - stop;
  const std::int64_t length = reach > 0 ? (reach - 1) / std::abs(step) + 1 : 0;
  view.shape.push_back(length);
  view.strides.push_back(length > 1 ? stride * step : stride);
  if (length > 0) view.offset += start * stride;
}

template <class Part>
std::size_t count_of(std::span<const Index> index) {
  return static_cast<std::size_t>(
      std::ranges::count_if(index, [](const Index& part) { return std::holds_alternative<Part>(part); }));
}

Layout indexed(const Layout& base, std::span<const Index> index) {
  const std::size_t rank = base.shape.size();
  const std::size_t named = count_of<std::int64_t>(index) + count_of<Slice>(index);
  if (named > rank)
    fail<IndexError>("index: {} indices are too many for an array of shape {}", named, describe(base.shape));
  if (count_of<Ellipsis>(index) > 1) fail<IndexError>("index: an index can have only one ellipsis");
  Layout view{{}, {}, base.offset};
  std::size_t axis = 0;
  const auto keep = [&](std::size_t axes) {
    for (; axes > 0; --axes, ++axis) append_slice(view, {}, base.shape[axis], base.strides[axis]);
  };
  for (const Index& part : index) {
    if (const auto* position = std::get_if<std::int64_t>(&part)) {
      const std::int64_t extent = base.shape[axis];
      if (*position < -extent || *position >= extent) {
        fail<IndexError>("index: {} is out of bounds for axis {} of an array of shape {}", *position, axis,
                         describe(base.shape));
      }
      view.offset += (*position < 0 ? *position + extent : *position) * base.strides[axis++];
    } else if (const auto* slice = std::get_if<Slice>(&part)) {
      append_slice(view, *slice, base.shape[axis], base.strides[axis]);
      axis += 1;
    } else if (std::holds_alternative<NewAxis>(part)) {
      append_slice(view, {}, 1, 0);
    } else {
      keep(rank - named);
    }
  }
  keep(rank - axis);
  if (view.shape.size() > max_rank)
    fail<IndexError>("index: the result would have {} axes, and the limit is {}", view.shape.size(), max_rank);
  return view;
}

void check_writable(std::string_view function, const Array& target) {
  if (!Handle::writable(target)) {
    fail<ValueError>("{}: the array of shape {} is read-only; write to a copy", function, describe(target.shape()));
  }
}

// NumPy lets a value have extra leading axes of extent 1.
Array without_leading_ones(Array value, std::size_t rank) {
  while (value.ndim() > rank && value.shape()[0] == 1) value = value[{0, ellipsis}];
  return value;
}

void assign_array(const Array& target, const Array& given, bool last_use) {
  check_cast("assign", given.dtype(), target.dtype());
  const bool same_dtype = given.dtype() == target.dtype();
  if (last_use && same_dtype && Handle::is_sole(given) && Handle::node(given).formula.kind < NodeKind::reduce &&
      Handle::node(given).shape == target.shape()) {
    return write(target, NodeRef(&Handle::node(given)));
  }
  const Array value = without_leading_ones(given, target.ndim());
  check_broadcasts_to("assign", value.shape(), target.shape());
  // Python ends `x[i] += y` by assigning x[i] to itself.
  if (target.size() == 0 ||
      (&Handle::cell(value) == &Handle::cell(target) && Handle::layout(value) == Handle::layout(target)))
    return;
  const NodeKind kind = Handle::node(value).formula.kind;
  if (target.size() == 1 && same_dtype && kind <= NodeKind::constant)
    return write_element(target, read_element(value));
  write(target, record_cast(value, target.dtype(), target.shape()));
}

}  // namespace

Array detail::apply_index(const Call& call) {
  const Array& x = call.array(0);
  const std::span<const Index> index = call.attributes.index;
  Array view = Handle::view(x, indexed(Handle::layout(x), index));
  if (view.ndim() > 0 || count_of<Ellipsis>(index) > 0) return view;
  return Handle::result(Handle::make(Node::constant(read_element(view), x.dtype(), {})));
}

Array detail::apply_assign(const Call& call) {
  const Array& x = call.array(0);
  check_writable("assign", x);
  const Array target = Handle::view(x, indexed(Handle::layout(x), call.attributes.index));
  if (const Array* value = call.operands[1].array()) {
    assign_array(target, *value, call.attributes.last_use);
    return x;
  }
  const Element value = encode(call.operands[1].scalar(), x.dtype(), "assign");
  if (target.size() == 1) write_element(target, value);
  if (target.size() > 1) write(target, Node::constant(value, x.dtype(), target.shape()));
  return x;
}

Array Array::operator[](std::span<const Index> index) const { return apply(Op::index, {*this}, {.index = index}); }

void Array::set(std::span<const Index> index, const Operand& value) const {
  apply(Op::assign, {*this, value}, {.index = index});
}

Array& Array::update(Op op, const Operand& value) {
  const EngineLock lock;
  const std::string_view function = name(op);
  if (!scalar_) check_writable(function, *this);
  if (op == Op::matmul && value.array() == nullptr) matmul_shapes(shape(), {});
  Array result = op == Op::matmul ? matmul(*value.array()) : elementwise(op, std::array<Operand, 2>{*this, value});
  if (scalar_) return *this = std::move(result);
  if (result.shape() != shape()) {
    fail<ValueError>("{}: a result of shape {} cannot be written in place to shape {}", function,
                     describe(result.shape()), describe(shape()));
  }
  if (kind(result.dtype()) > kind(dtype_)) {
    fail<TypeError>("{}: a {} result cannot be written in place to {}; assign it to a new array", function,
                    name(result.dtype()), name(dtype_));
  }
  if (size() > 0) apply(Op::assign, {*this, result}, {.last_use = true});
  return *this;
}

}  // namespace fusible
