// Writes through a basic index, and the in-place forms of ops.
#include "ops/index/assign.h"

#include "dispatch/aliasing.h"
#include "dispatch/dtype_rules.h"
#include "dispatch/elements.h"
#include "fusible/detail/numpy_rules.h"
#include "fusible/detail/sharing.h"
#include "fusible/matmul.h"
#include "graph/op_table.h"
#include "ops/index/index_arrays.h"
#include "ops/view/views.h"
#include "runtime/record.h"
#include "runtime/small/small.h"
#include "runtime/update.h"
#include "runtime/write.h"

namespace fusible {

using namespace detail;

namespace {

// One element needs no kernel once its array is ready.
bool write_one(const Array& target, const Operand& value) {
  if (target.size() != 1 || !is_on_host(Handle::node(target)) ||
      follows_sweep(Handle::node(target), Handle::layout(target)))
    return false;
  if (value.array() != nullptr && !is_at_hand(Handle::node(*value.array()))) return false;
  const Layout& layout = Handle::layout(value.array() != nullptr ? *value.array() : target);
  const Held element =
      value.array() == nullptr
          ? Held(value)
          : Held(Handle::make(Node::constant(element_at(Handle::node(*value.array()), layout.offset),
                                             value.array()->dtype(), {})));
  prepare_for_write(Handle::cell(target), Device());
  return write_directly(target, Handle::layout(target), element);
}

void assign_array(const Array& target, const Array& given, bool is_last_use) {
  check_cast("assign", given.dtype(), target.dtype());
  const bool is_part = target.size() < count(Handle::node(target).shape);
  if (is_last_use && is_part && write_directly(target, Handle::layout(target), given)) return;
  if (is_last_use && given.dtype() == target.dtype() && Handle::is_sole(given) &&
      !Handle::node(given).formula.is_whole() && Handle::node(given).shape == target.shape()) {
    return write(target, NodeRef(&Handle::node(given)));
  }
  check_assignable(given.shape(), target.shape());
  Array value = given;
  while (value.ndim() > target.ndim()) value = value[{0, ellipsis}];
  if (target.size() == 0 ||
      (&Handle::cell(value) == &Handle::cell(target) && Handle::layout(value) == Handle::layout(target)))
    return;
  if (write_one(target, value)) return;
  // Shared memory that cannot be the target's is read where it lies. A write from lent memory runs at once.
  if (Handle::node(value).is_shared() && !Handle::node(target).is_shared() && is_part) value = lent(value);
  write(target, record_cast(value, target.dtype(), target.shape()));
}

void assign_ordinary(const Array& x, std::span<const Index> index, const Operand& value, bool is_last_use) {
  const Layout part = index.empty() ? Handle::layout(x) : indexed(Handle::layout(x), index);
  if (!is_last_use && write_directly(x, part, value)) return;
  const Array target = Handle::view(x, part);
  const EngineLock lock;
  std::optional<Claim> claim;
  if (!is_last_use) claim.emplace(&Handle::cell(x));  // `update` has its own
  const TransformScope none(nullptr);
  const std::optional<Device> own = Handle::node(x).home;
  const std::optional<Device> other = value.array() != nullptr ? Handle::node(*value.array()).home : own;
  if (own && other && own != other) fail_mixed_devices("assign", *own, *other);
  if (value.array() != nullptr) return assign_array(target, *value.array(), is_last_use);
  const Element element = encode(value.scalar(), x.dtype(), "assign");
  if (target.size() > 0 && !write_one(target, value))
    write(target, Node::constant(element, x.dtype(), target.shape()));
}

}  // namespace

void detail::assign(const Array& x, std::span<const Index> index, const Operand& value, bool is_last_use) {
  check_writable("assign", x);
  const Array* given = value.array();
  if (innermost_transform() == nullptr && is_ordinary(x) && (given == nullptr || is_ordinary(*given)))
    return assign_ordinary(x, index, value, is_last_use);
  const Described update(Update{{index.begin(), index.end()}});
  if (write_to_argument({update, std::array<Operand, 2>{x, value}})) return;
  const Held held = given != nullptr && given->is_traced() ? Held(snapshot(*given)) : Held(value);
  if (!x.is_traced() && !(held.array && held.array->is_traced()))
    return assign_ordinary(
        x, index, held.array && held.array->is_weak() ? Operand(held.array->item()) : Operand(held), false);
  if (is_shared(x))
    fail<ValueError>("assign: a traced value cannot be written to memory that is shared with another library");
  replace_with(x, [&] { return apply({update, std::array<Operand, 2>{x, held}}); });
}

bool detail::is_write(const Operation& op) { return op.as<Update>() != nullptr || landing_of(op).has_value(); }

bool detail::is_own_whole(const Array& x) {
  const Layout& layout = Handle::layout(x);
  return Handle::writable(x) && is_contiguous(permute(layout, axes_by_stride(layout))) &&
         x.size() == count(Handle::node(x).shape) && !Handle::node(x).lent;
}

void Array::set(std::span<const Index> index, const Operand& value) const { assign(*this, index, value); }

Spec Update::infer(const Call& call) const {
  const Array& base = call.array(0);
  check_assignable(shape_of(call.operands[1]), indexed_shape(base.shape(), at));
  const Array* given = call.operands[1].array();
  if (given == nullptr || given->is_weak()) {
    encode(given == nullptr ? call.operands[1].scalar() : one_of(given->dtype()), base.dtype(), "full");
  } else {
    check_cast("full", given->dtype(), base.dtype());
  }
  return {base.shape(), base.dtype()};
}

// A snapshot is copied when it is written to, so only a part or a broadcast needs a copy of its own. A whole array
// keeps the order of its memory.
Array Update::record(const Call& call) const {
  const Array& base = call.array(0);
  const Layout& own = Handle::layout(base);
  const auto own_cell = [&] { return Handle::cell(base).is_spent ? base : snapshot(base); };
  Array result = !is_own_whole(base)  ? copy(base)
                 : is_contiguous(own) ? Handle::view(own_cell(), dense(base.shape()))
                                      : own_cell();
  assign_ordinary(result, at, call.operands[1], false);
  return result;
}

Layout Update::layout(const Layout& base, const Shape& /*shape*/) const { return indexed(base, at); }

Array Update::batch(const Batched& batched) const {
  const std::size_t rank = indexed_shape(batched.call.array(0).shape(), at).size();
  const bool is_mapped = batched.mapped[1];
  Held value = batched.aligned(1, rank);
  while (value.array && value.array->ndim() > rank + (is_mapped ? 1 : 0))
    value.array = is_mapped ? (*value.array)[{Slice{}, 0}] : (*value.array)[{0, ellipsis}];
  return updated(batched.batch(0), for_each_item(at), value);
}

Derivative Update::forward(const Step& step, const Derivatives& tangents) const {
  const std::optional<Derivative>& base = tangents[0];
  const std::optional<Derivative>& part = tangents[1];
  const Array value =
      updated(filled(values_of(tangents), {step.array(0)})[0], at, part ? Operand(part->value) : Operand(0));
  if (!has_mask(tangents)) return {value};
  return {value, updated(base ? base->full_mask() : full_like(value, false, DType::boolean), at,
                         part ? Held(part->full_mask()) : Held(Scalar(false)))};
}

Array detail::updated(const Array& base, std::vector<Index> index, const Operand& value) {
  return apply(Update{std::move(index)}, {base, value});
}

void detail::update(Array& x, Op op, const Operand& value, Elementwise compute) {
  const EngineLock lock;
  std::optional<Claim> claim;  // so that another thread's write cannot come between the read and the write
  if (!x.is_scalar()) claim.emplace(&Handle::cell(x));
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
  if (!is_fixed(x.shape()) || x.size() > 0) assign(x, {}, result, true);
}

Array& Array::update(Op op, const Operand& value) {
  detail::update(*this, op, value, elementwise);
  return *this;
}

}  // namespace fusible
