// Basic indexing, writes, and the in-place forms of ops.
#include <algorithm>

#include "core/fail.h"
#include "fusible/detail/numpy_rules.h"
#include "fusible/detail/sharing.h"
#include "fusible/elementwise.h"
#include "fusible/matmul.h"
#include "ops/aliasing.h"
#include "ops/dtype_rules.h"
#include "ops/shape_rules.h"
#include "ops/shortcuts.h"
#include "ops/transform.h"
#include "runtime/devices.h"
#include "runtime/record.h"
#include "runtime/single.h"
#include "runtime/write.h"

namespace fusible {

using namespace detail;

namespace {

bool leaves_axes(std::span<const Index> index, std::size_t rank) {
  std::size_t taken = 0;
  for (const Index& part : index) {
    taken += std::holds_alternative<std::int64_t>(part) ? 1 : 0;
    rank += std::holds_alternative<NewAxis>(part) ? 1 : 0;
  }
  return rank > taken;
}

void assign_array(const Array& target, const Array& given, bool last_use) {
  check_cast("assign", given.dtype(), target.dtype());
  const bool same_dtype = given.dtype() == target.dtype();
  if (last_use && same_dtype && Handle::is_sole(given) && Handle::node(given).formula.kind < NodeKind::reduce &&
      Handle::node(given).shape == target.shape()) {
    return write(target, NodeRef(&Handle::node(given)));
  }
  check_assignable(given.shape(), target.shape());
  Array value = given;
  while (value.ndim() > target.ndim()) value = value[{0, ellipsis}];
  if (target.size() == 0 ||
      (&Handle::cell(value) == &Handle::cell(target) && Handle::layout(value) == Handle::layout(target)))
    return;
  const Node& source = Handle::node(value);
  if (target.size() == 1 && is_at_hand(source)) {
    const Single element{element_at(source, Handle::layout(value).offset), value.dtype()};
    return write_element(
        target,
        same_dtype ? element.value : compute_single(Formula::cast(target.dtype()), target.dtype(), {&element, 1}));
  }
  // A part is written at once, so shared memory that cannot be the target's is read where it lies.
  const Node& whole = Handle::node(target);
  if (source.is_shared() && !whole.is_shared() && target.size() < count(whole.shape)) value = lent(value);
  write(target, record_cast(value, target.dtype(), target.shape()));
}

}  // namespace

Array detail::execute_index(const Call& call) {
  const Array& x = call.array(0);
  const std::span<const Index> index = call.attributes.index;
  Array view = Handle::view(x, [&] { return indexed(Handle::layout(x), index); });
  if (view.ndim() > 0 || has_ellipsis(index)) return view;
  return Handle::make_result(element_of(view));
}

Array detail::execute_assign(const Call& call) {
  const Array& x = call.array(0);
  check_writable("assign", x);
  const Array target = Handle::view(x, [&] { return indexed(Handle::layout(x), call.attributes.index); });
  if (const Array* value = call.operands[1].array()) {
    assign_array(target, *value, call.attributes.last_use);
    return x;
  }
  const Element value = encode(call.operands[1].scalar(), x.dtype(), "assign");
  if (target.size() == 1) write_element(target, value);
  if (target.size() > 1) write(target, Node::constant(value, x.dtype(), target.shape()));
  return x;
}

// A snapshot is copied when it is written to, so only a part or a broadcast needs a copy of its own. A whole array
// keeps the order of its memory.
Array detail::execute_update(const Call& call) {
  const Array& base = call.array(0);
  const Layout& layout = Handle::layout(base);
  const Dims order = axes_by_stride(layout);
  const bool is_whole = Handle::writable(base) && is_contiguous(permute(layout, order)) &&
                        base.size() == count(Handle::node(base).shape) && !Handle::node(base).lent;
  const Array result = !is_whole               ? copy(base)
                       : is_contiguous(layout) ? Handle::view(snapshot(base), dense(base.shape()))
                                               : snapshot(base);
  return execute_assign({Op::assign, std::array<Operand, 2>{result, call.operands[1]}, call.attributes});
}

Array Array::operator[](std::span<const Index> index) const {
  if (is_ordinary(*this) && innermost_transform() == nullptr) {
    if (leaves_axes(index, ndim())) return Handle::view(*this, [&] { return indexed(layout_, index); });
    if (std::optional<Array> element = get_element(*this, index)) return *std::move(element);
  }
  return apply(Op::index, {*this}, {.index = {index.begin(), index.end()}});
}

void Array::set(std::span<const Index> index, const Operand& value) const {
  const bool is_unseen = is_ordinary(*this) && (value.array() == nullptr || is_ordinary(*value.array())) &&
                         innermost_transform() == nullptr;
  if (is_unseen && set_directly(*this, index, value)) return;
  apply(Op::assign, {*this, value}, {.index = {index.begin(), index.end()}});
}

void detail::update(Array& x, Op op, const Operand& value, Elementwise compute) {
  const EngineLock lock;
  const std::string_view function = name(op);
  if (!x.is_scalar()) check_writable(function, x);
  if (op == Op::matmul && value.array() == nullptr) matmul_shapes(x.shape(), {});
  Array result = op == Op::matmul ? matmul(x, *value.array()) : compute(op, std::array<Operand, 2>{x, value});
  if (x.is_scalar()) {
    x = std::move(result);
    return;
  }
  if (!may_equal(result.shape(), x.shape())) {
    fail<ValueError>("{}: a result of shape {} cannot be written in place to shape {}", function,
                     describe(result.shape()), describe(x.shape()));
  }
  if (kind(result.dtype()) > kind(x.dtype())) {
    fail<TypeError>("{}: a {} result cannot be written in place to {}; assign it to a new array", function,
                    name(result.dtype()), name(x.dtype()));
  }
  static const Attributes last_use{.last_use = true};
  if (!is_fixed(x.shape()) || x.size() > 0) apply(Op::assign, {x, result}, last_use);
}

Array& Array::update(Op op, const Operand& value) {
  detail::update(*this, op, value, elementwise);
  return *this;
}

}  // namespace fusible
