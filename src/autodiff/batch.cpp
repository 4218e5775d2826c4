// vmap: each tracer holds the whole batch, with the mapped axis first.
#include <algorithm>
#include <numeric>

#include "autodiff/op_rules.h"
#include "core/fail.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/matmul.h"
#include "fusible/reduction.h"
#include "ops/infer.h"
#include "ops/shape_rules.h"
#include "program/control.h"

namespace fusible {

using namespace detail;

namespace {

// The results of `f` as batches. The arguments that are `mapped` are batches of `size`.
Arrays map_over(const Function& f, const Arrays& arguments, const std::vector<bool>& mapped, std::int64_t size,
                std::vector<bool>* varies = nullptr);

Array axis_to_front(const Array& x, std::size_t axis) {
  return axis == 0 ? x : permute_dims(x, rotation(x.ndim(), 0, axis, axis + 1));
}

std::vector<Index> for_each_item(std::vector<Index> index) {
  index.insert(index.begin(), Slice{});
  return index;
}

// The rules for one call, whose operands have been replaced by what they hold.
struct Rules {
  const Call& call;
  std::int64_t size;
  std::vector<Held> operands = {};
  std::vector<bool> mapped = {};

  const Array& array(std::size_t i) const { return operands[i].array.value(); }
  Array batch(std::size_t i) const {
    return mapped[i] ? array(i) : broadcast_to(array(i), prepended(size, array(i).shape()));
  }
  Held aligned(std::size_t i, std::size_t rank) const {
    return mapped[i] ? with_rank(array(i), rank) : operands[i];
  }

  Arrays batches(std::size_t begin, std::size_t end) const {
    Arrays list;
    for (std::size_t i = begin; i < end; ++i) list.push_back(batch(i));
    return list;
  }

  Array reduce(const Spec& result) const {
    const Shape& item = call.array(0).shape();
    Attributes attributes = call.attributes;
    if (!attributes.dims && (call.op == Op::argmin || call.op == Op::argmax)) {
      const Array flat = reshape(array(0), {size, is_fixed(item) ? count(item) : -1});
      return with_rank(apply(call.op, {flat}, {.dims = Dims{1}}), result.shape.size());
    }
    const std::uint32_t axes = axis_mask(name(call.op), attributes.dims, item);
    attributes.dims = Dims();
    for (std::size_t axis = 0; axis < item.size(); ++axis) {
      if ((axes >> axis & 1U) != 0) attributes.dims->push_back(static_cast<std::int64_t>(axis) + 1);
    }
    return apply(call.op, {array(0)}, attributes);
  }

  Array multiply_matrices() const {
    const bool left_is_vector = call.array(0).ndim() == 1;
    const bool right_is_vector = call.array(1).ndim() == 1;
    if (left_is_vector && !mapped[1] && call.array(1).ndim() <= 2) return matmul(array(0), array(1));
    if (right_is_vector && !mapped[0] && call.array(0).ndim() <= 2)
      return matmul(array(1), left_is_vector ? array(0) : matrix_transpose(array(0)));
    const std::size_t rank = std::max({call.array(0).ndim(), call.array(1).ndim(), std::size_t{2}});
    const Array a = left_is_vector ? array(0)[{ellipsis, newaxis, Slice{}}] : array(0);
    const Array b = right_is_vector ? array(1)[{ellipsis, newaxis}] : array(1);
    const Array product = matmul(mapped[0] ? with_rank(a, rank) : a, mapped[1] ? with_rank(b, rank) : b);
    return product[{ellipsis, left_is_vector ? Index(0) : Index(Slice{}),
                    right_is_vector ? Index(0) : Index(Slice{})}];
  }

  Array update() const {
    const Shape& shape = call.array(0).shape();
    const std::size_t rank = indexed({shape, Dims::filled(shape.size(), 0)}, call.attributes.index).shape.size();
    Held value = aligned(1, rank);
    while (value.array && value.array->ndim() > rank + (mapped[1] ? 1 : 0)) {
      value.array = mapped[1] ? (*value.array)[{Slice{}, 0}] : (*value.array)[{0, ellipsis}];
    }
    return updated(batch(0), for_each_item(call.attributes.index), value);
  }

  Array single() const {
    const Spec result = infer(call);
    const std::size_t rank = result.shape.size();
    if (is_reduction(call.op)) return reduce(result);
    switch (call.op) {
      case Op::matmul: return multiply_matrices();
      case Op::update: return update();
      case Op::index: return array(0)[for_each_item(call.attributes.index)];
      case Op::reshape: return reshape(array(0), prepended(size, result.shape));
      case Op::broadcast_to: return broadcast_to(with_rank(array(0), rank), prepended(size, result.shape));
      case Op::full: return full(prepended(size, result.shape), aligned(0, rank), result.dtype);
      case Op::full_like: return full_like(batch(0), aligned(1, rank), result.dtype);
      case Op::permute_dims: {
        Dims axes = prepended(-1, permutation(call.attributes.dims.value(), call.array(0).shape()));
        for (std::int64_t& axis : axes) axis += 1;
        return permute_dims(array(0), axes);
      }
      default: {
        std::vector<Held> lined_up;
        lined_up.reserve(operands.size());
        for (std::size_t i = 0; i < operands.size(); ++i) lined_up.push_back(aligned(i, rank));
        return apply_held(call.op, lined_up, call.attributes);
      }
    }
  }

  Arrays defined() const { return batch_all({call, size, Step{call.op, {}, operands}.arrays(), mapped}); }

  // One body, with the op's first operands replaced. The first `batched` of those are batches.
  Arrays map_body(std::size_t body, std::size_t first, const Arrays& leading, std::size_t batched) const {
    Arrays all = leading;
    for (std::size_t i = leading.size(); i < operands.size(); ++i) all.push_back(array(i));
    std::vector<bool> flags = mapped;
    std::fill_n(flags.begin(), batched, true);
    const auto whole = [&](const Arrays& x) {
      return bound_body(call.attributes, body, x)(part(x, first, own_operands(call.attributes, x.size())));
    };
    return map_over(whole, all, flags, size);
  }

  static Arrays choose(const Array& predicates, Arrays yes, const Arrays& no) {
    for (std::size_t i = 0; i < yes.size(); ++i)
      yes[i] = where(with_rank(predicates, yes[i].ndim() - 1), yes[i], no[i]);
    return yes;
  }

  Arrays scan_batches(std::size_t own) const {
    const auto carries = static_cast<std::size_t>(call.attributes.carries);
    Arrays rows;
    for (std::size_t i = carries; i < own; ++i) rows.push_back(mapped[i] ? axis_to_front(array(i), 1) : array(i));
    Arrays results = scan([&](const Arrays& x) { return map_body(0, 0, x, carries); }, batches(0, carries), rows,
                          scan_length(call.attributes), call.attributes.reverse);
    for (Array& stack : std::span(results).subspan(carries)) stack = axis_to_front(stack, 1);
    return results;
  }

  // An operand that is not mapped stays as it is, so that it may be weak, and its cotangent sums over the batch.
  Arrays custom() const {
    const CustomVjp rule = custom_of(call.attributes);
    const auto map_operands = [mapped = mapped, size = size](const Function& f, const Arrays& x) {
      Arrays results = map_over(f, x, mapped, size);
      check_not_captured(results);
      return results;
    };
    CustomVjp batched{[=](const Arrays& x) { return map_operands(rule.primal, x); }, nullptr, nullptr};
    if (rule.forward) {
      batched.forward = [=](const Arrays& x) {
        std::size_t results = 0;
        const auto flat = [&](const Arrays& item) {
          const auto [outputs, residuals] = rule.forward(item);
          results = outputs.size();
          return joined(outputs, residuals);
        };
        const Arrays all = map_operands(flat, x);
        return std::pair(part(all, 0, results), part(all, results));
      };
      batched.backward = [rule, mapped = mapped, size = size](const Arrays& residuals, const Arrays& cotangents) {
        const auto flat = [&](const Arrays& item) {
          return rule.backward(part(item, 0, residuals.size()), part(item, residuals.size()));
        };
        const Arrays given = joined(residuals, cotangents);
        Arrays gradients = map_over(flat, given, std::vector(given.size(), true), size);
        for (std::size_t i = 0; i < std::min(gradients.size(), mapped.size()); ++i) {
          if (!mapped[i]) gradients[i] = sum(gradients[i], Dims{0});
        }
        return gradients;
      };
    }
    return custom_vjp(batched, Step{call.op, {}, operands}.arrays());
  }

  // Where items disagree about a branch, both run. Where they disagree about a loop, those that are done stand
  // still.
  Arrays control() const {
    const std::size_t own = own_operands(call.attributes, operands.size());
    if (call.op == Op::scan) return scan_batches(own);
    if (call.op == Op::custom_vjp) return custom();
    if (call.op == Op::while_loop) {
      const auto goes_on = [&](const Arrays& state) { return map_body(0, 0, state, own)[0]; };
      return while_loop(
          [&](const Arrays& state) { return Arrays{any(goes_on(state))}; },
          [&](const Arrays& state) { return choose(goes_on(state), map_body(1, 0, state, own), state); },
          batches(0, own));
    }
    if (mapped[0]) return choose(array(0), map_body(0, 1, {}, 0), map_body(1, 1, {}, 0));
    return cond(
        array(0), [&](const Arrays&) { return map_body(0, 1, {}, 0); },
        [&](const Arrays&) { return map_body(1, 1, {}, 0); }, {});
  }
};

class Batch final : public Transform {
 public:
  explicit Batch(std::int64_t size) : Transform(Kind::batch), size_(size) {}

  Array item(const Array& batch, bool is_argument = false) {
    return wrap({Shape(std::span(batch.shape()).subspan(1)), batch.dtype()}, {nullptr, batch}, is_argument);
  }

  Arrays process(const Call& call) override {
    Rules rules{call, size_};
    for (const Operand& operand : call.operands) {
      rules.operands.push_back(held_inside(operand));
      rules.mapped.push_back(own(operand) != nullptr);
    }
    return map_arrays(is_control(call.op)       ? rules.control()
                      : has_definition(call.op) ? rules.defined()
                                                : Arrays{rules.single()},
                      [&](const Array& batch) { return item(batch); });
  }

 private:
  std::int64_t size_;
};

Arrays map_over(const Function& f, const Arrays& arguments, const std::vector<bool>& mapped, std::int64_t size,
                std::vector<bool>* varies) {
  const auto batch = std::make_shared<Batch>(size);
  Arrays inputs = snapshot(arguments);
  Arrays results;
  std::vector<bool> is_batch;
  batch->run([&] {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (mapped[i]) inputs[i] = batch->item(inputs[i], true);
    }
    for (const Array& result : snapshot(f(inputs))) {
      is_batch.push_back(batch->own(result) != nullptr);
      results.push_back(batch->held_inside(result).array.value());
    }
  });
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = is_batch[i] ? released(results[i])
                             : full(prepended(size, results[i].shape()), results[i], results[i].dtype());
  }
  if (varies != nullptr) *varies = std::move(is_batch);
  return results;
}

}  // namespace

Arrays vmap(const Function& f, const Arrays& arguments, const std::vector<std::optional<std::int64_t>>& axes,
            std::vector<bool>* varies) {
  if (axes.size() != arguments.size())
    fail<ValueError>("vmap: {} arguments need as many axes, not {}", arguments.size(), axes.size());
  Arrays batches = arguments;
  std::vector<bool> mapped;
  std::optional<std::int64_t> size;
  for (std::size_t i = 0; i < batches.size(); ++i) {
    mapped.push_back(axes[i].has_value());
    if (!mapped[i]) continue;
    batches[i] = axis_to_front(batches[i], normalize_axis("vmap", axes[i].value(), batches[i].shape()));
    const std::int64_t extent = batches[i].shape()[0];
    if (size && !may_equal(*size, extent))
      fail<ValueError>("vmap: the mapped axes have different sizes, {} and {}", *size, extent);
    if (!size || *size < 0) size = extent;
  }
  if (!size) fail<ValueError>("vmap: at least one argument must have an axis to map over");
  return map_over(f, batches, mapped, *size, varies);
}

}  // namespace fusible
