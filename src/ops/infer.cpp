#include "ops/infer.h"

#include "core/symbols.h"
#include "fusible/creation.h"
#include "graph/op_table.h"
#include "ops/shape_rules.h"
#include "ops/transform.h"

namespace fusible::detail {
namespace {

Shape shape_of(const Operand& operand) { return operand.array() != nullptr ? operand.array()->shape() : Shape(); }

Shape infer_shape(const Call& call) {
  const std::string_view function = name(call.op);
  const Attributes& attributes = call.attributes;
  if (is_elementwise(call.op) || call.op == Op::clip) return broadcast_shapes(function, call.operands);
  Shape first = shape_of(call.operands[0]);
  if (is_reduction(call.op))
    return reduced_shape(first, axis_mask(function, attributes.dims, first), attributes.keepdims);
  const Layout unplaced{first, Dims::filled(first.size(), 0)};
  switch (call.op) {
    case Op::matmul: return matmul_shapes(first, call.array(1).shape()).result;
    case Op::index: return indexed(unplaced, attributes.index).shape;
    case Op::reshape: return reshaped_shape(first, attributes.dims.value());
    case Op::permute_dims: return permute(unplaced, permutation(attributes.dims.value(), first)).shape;
    case Op::broadcast_to:
    case Op::full:
      check_shape(function, with_symbols_as_one(attributes.dims.value()), DType::boolean);
      check_broadcasts_to(function, first, attributes.dims.value());
      return attributes.dims.value();
    case Op::full_like: check_broadcasts_to(function, shape_of(call.operands[1]), first); return first;
    case Op::update:
      check_assignable(shape_of(call.operands[1]), indexed(unplaced, attributes.index).shape);
      return first;
    default: return first;
  }
}

// Dtypes and their errors come from executing the op itself, on one-element constants. That computes nothing.
DType infer_dtype(const Call& call) {
  if (is_view(call.op)) return call.array(0).dtype();
  const TransformScope none(nullptr);
  const bool keeps_ranks = call.op == Op::matmul;
  std::vector<Held> models;
  for (const Operand& operand : call.operands) {
    const Array* array = operand.array();
    if (array == nullptr) {
      models.emplace_back(operand.scalar());
    } else if (is_reduction(call.op)) {  // an empty axis stays empty, since some reductions refuse it
      Shape shape = array->shape();
      for (std::int64_t& extent : shape) extent = extent == 0 ? 0 : 1;
      models.emplace_back(ones(shape, array->dtype()));
    } else if (const Array one = ones(Shape::filled(keeps_ranks ? array->ndim() : 0, 1), array->dtype());
               array->is_weak() && takes_scalar(call.op, models.size())) {
      models.emplace_back(one.item());
    } else {
      models.emplace_back(is_elementwise(call.op) ? ones({1}, array->dtype()) : one);  // a 0-d op would run at once
    }
  }
  if (call.op == Op::update) {
    const Operand value = models[1];
    return execute({Op::full, std::span(&value, 1), {.dims = Shape(), .dtype = call.array(0).dtype()}}).dtype();
  }
  Attributes attributes = call.attributes;
  if (call.op == Op::full) attributes.dims = Shape();
  return execute({call.op, std::vector<Operand>(models.begin(), models.end()), attributes}).dtype();
}

}  // namespace

Spec infer(const Call& call) {
  if (call.op == Op::constant || (call.op >= Op::arange && call.op <= Op::eye)) return execute(call).spec();
  Spec spec{infer_shape(call), infer_dtype(call),
            call.attributes.weak || (call.op == Op::stop_gradient && call.array(0).is_weak())};
  check_spec(name(call.op), spec);
  return spec;
}

}  // namespace fusible::detail
