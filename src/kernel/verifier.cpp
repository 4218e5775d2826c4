#include "kernel/verifier.h"

#include "core/fail.h"
#include "kernel/printer.h"

namespace fusible::detail {
namespace {

void require(bool holds, std::string_view rule) {
  if (!holds) internal_error(rule);
}

bool is_well_typed(const Body& body, const Instr& instr) {
  const auto arity = static_cast<std::size_t>(std::ranges::find(instr.args, no_value) - instr.args.begin());
  const auto arg = [&](std::size_t i) { return body.instrs[instr.args[i]].type; };
  const auto takes = [&](std::size_t count) {
    for (std::size_t i = 0; i < arity; ++i) {
      if (arg(i) != instr.type) return false;
    }
    return arity == count;
  };
  const Type type = instr.type;
  const bool is_number = type != Type::boolean;
  using enum Prim;
  switch (instr.prim) {
    case constant:
    case parameter: return takes(0);
    case load:
    case gather:
      return (instr.prim == load ? arity == 0 : arity == 1 && arg(0) == Type::i64) &&
             instr.immediate < body.streams.size() && register_type(body.streams[instr.immediate]) == type;
    case add:
    case sub:
    case mul:
    case min:
    case max: return takes(2) && is_number;
    case div: return takes(2) && (is_float(type) || is_unsigned(type));
    case mul_high: return takes(2) && is_unsigned(type);
    case mul_halves: return takes(2) && type == Type::u64;
    case fma: return takes(3) && is_float(type);
    case bit_and:
    case bit_or:
    case bit_xor: return takes(2) && !is_float(type);
    case shl:
    case shr: return takes(2) && is_integer(type);
    case eq:
    case ne:
    case lt:
    case le: return arity == 2 && !is_number && arg(0) == arg(1) && arg(0) != Type::boolean;
    case select: return arity == 3 && arg(0) == Type::boolean && arg(1) == type && arg(2) == type;
    case convert: return arity == 1 && is_number && arg(0) != Type::boolean;
    case bitcast: return arity == 1 && is_number && arg(0) != Type::boolean && is_wide(arg(0)) == is_wide(type);
    case sqrt:
    case floor:
    case ceil:
    case trunc:
    case rint: return takes(1) && is_float(type);
    case round_half: return takes(1) && type == Type::f32;
    case call: return arity > 0 && takes(arity) && is_number && instr.immediate < body.functions.size();
    case second: return takes(1) && body.instrs[instr.args[0]].prim == call;
  }
  return false;
}

void verify_pass(const Kernel& kernel, const Pass& pass) {
  verify(pass.body);
  const std::size_t rank = pass.extents.size();
  require(pass.reduced < rank, "axis 0 is reduced");
  require(count(pass.extents) > 0, "a pass is empty");
  require(row_axis(pass.extents, kernel.products.empty() ? 1 : rank - pass.reduced, kernel.rows).has_value(),
          "a pass does not divide into its kernel's rows");
  require(pass.accesses.size() == pass.body.streams.size(), "a stream has no access");
  for (const Instr& instr : pass.body.instrs) {
    require(instr.prim != Prim::parameter || instr.immediate < pass.parameters.size(), "a parameter is missing");
    require(instr.prim != Prim::load || !pass.accesses[instr.immediate].written, "an output is loaded");
    require(instr.prim != Prim::gather || pass.accesses[instr.immediate].table, "a gather has no table");
  }
  for (const Store& store : pass.body.stores) require(pass.accesses[store.stream].written, "an input is stored");
  for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) {
    const Access& access = pass.accesses[stream];
    require(access.strides.size() == rank, "an access has the wrong rank");
    require(!access.reduction || (access.written && pass.reduced > 0), "a reduction is misplaced");
    for (std::size_t axis = 0; access.written && axis < rank; ++axis) {
      const bool folded = access.reduction && axis >= rank - pass.reduced;
      require(pass.extents[axis] == 1 || (access.strides[axis] == 0) == folded, "an output's stride is wrong");
    }
    if (access.place.kind == Place::Kind::temporary) {
      require(static_cast<std::size_t>(access.place.id) < kernel.temporaries.size(), "a temporary is missing");
      const Span span = span_of({pass.extents, access.strides, access.offset});
      const std::int64_t bytes = kernel.rows * kernel.temporaries[access.place.id];
      require(span.first >= 0 && (span.last + 1) * itemsize(pass.body.streams[stream]) <= bytes,
              "an access leaves its temporary");
    }
  }
}

}  // namespace

void verify(const Body& body) {
  const auto size = static_cast<ValueId>(body.instrs.size());
  for (const DType format : body.streams) require(!is_complex(format), "a stream is complex");
  for (ValueId id = 0; id < size; ++id) {
    const Instr& instr = body.instrs[id];
    require(std::ranges::all_of(instr.args, [&](ValueId arg) { return arg >= no_value && arg < id; }),
            "a value is used before it is defined");
    if (!is_well_typed(body, instr)) internal_error(fmt::format("%{} = {} is ill-typed", id, name(instr.prim)));
  }
  for (const Store& store : body.stores) {
    require(store.value >= 0 && store.value < size &&
                static_cast<std::size_t>(store.stream) < body.streams.size() &&
                body.instrs[store.value].type == register_type(body.streams[store.stream]),
            "a store is ill-typed");
  }
}

void verify(const Kernel& kernel) {
  require(kernel.rows > 0 && kernel.passes.size() + kernel.products.size() > 0, "a kernel is empty");
  for (const TiledProduct& product : kernel.products)
    require(product.rows() % kernel.rows == 0, "a product does not divide into its kernel's rows");
  for (const Pass& pass : kernel.passes) verify_pass(kernel, pass);
}

}  // namespace fusible::detail
