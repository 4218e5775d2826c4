// What forward and reverse mode share, apart from the derivatives themselves.
#include "autodiff/rules.h"

#include <algorithm>

#include "core/fail.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "ops/placement.h"

namespace fusible::detail {

Arrays Step::arrays() const {
  Arrays list;
  for (const Held& operand : operands) list.push_back(operand.array.value());
  return list;
}

Arrays filled(const Sparse& values, const Arrays& models) {
  Arrays list;
  for (const Array& model : models) {
    const std::size_t i = list.size();
    list.push_back(i < values.size() && values[i] ? placed_like(values[i].value(), {&model, 1})
                                                  : Handle::result(zeros_like(model)));
  }
  return list;
}

Array with_leading_axes(const Array& x, std::size_t rank) {
  return x.ndim() < rank ? x[std::vector<Index>(rank - x.ndim(), newaxis)] : x;
}

Array Derivative::full_mask() const { return mask ? spread(*mask, value) : full_like(value, true, DType::boolean); }

Sparse values_of(const Derivatives& derivatives) {
  Sparse values;
  for (const auto& derivative : derivatives)
    values.push_back(derivative ? std::optional(derivative->value) : std::nullopt);
  return values;
}

Derivatives unmasked(const Sparse& values) {
  Derivatives derivatives(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i]) derivatives[i] = Derivative{values[i].value()};
  }
  return derivatives;
}

bool has_mask(const Derivatives& derivatives) {
  return std::ranges::any_of(derivatives, [](const auto& derivative) { return derivative && derivative->mask; });
}

Derivative combined(const Derivative& a, const Derivative& b) {
  if (!a.mask || !b.mask) return {a.value + b.value};
  return {a.value + b.value, *a.mask | *b.mask, a.is_brief || b.is_brief};
}

Array projected(const Array& x, DType dtype) {
  const Array value = is_complex(x.dtype()) && !is_complex(dtype) ? real(x) : x;
  return value.dtype() == dtype && !value.is_weak() ? value : astype(value, dtype);
}

Array spread(const Array& x, const Array& model) {
  if (x.shape() == model.shape() && !has_unknown(x.shape())) return x;
  return has_unknown(model.shape()) ? full_like(model, x, x.dtype()) : broadcast_to(x, model.shape());
}

void check_differentiable(std::string_view function, const Arrays& arguments) {
  for (const Array& argument : arguments) {
    if (is_inexact(argument.dtype())) continue;
    fail<TypeError>(
        "{}: cannot differentiate with respect to an input of {}, since integers and booleans have no gradient; "
        "cast it to a float",
        function, name(argument.dtype()));
  }
}

Array matched(std::string_view function, const Array& given, const Array& value) {
  if (!may_equal(given.shape(), value.shape())) {
    fail<ValueError>("{}: a derivative of shape {} does not match its value of shape {}", function,
                     describe(given.shape()), describe(value.shape()));
  }
  if (is_complex(given.dtype()) && !is_complex(value.dtype())) {
    fail<TypeError>("{}: a {} derivative does not match its {} value", function, name(given.dtype()),
                    name(value.dtype()));
  }
  return projected(snapshot(given), value.dtype());
}

void find_live_carries(const std::vector<bool>& live, std::size_t carries, const Function& turn,
                       const Arrays& state, const Arrays& rows) {
  std::vector<Spec> specs = map_arrays(state, &Array::spec);
  for (const Array& source : rows) specs.push_back({Shape(std::span(source.shape()).subspan(1)), source.dtype()});
  const auto dead = [&] {
    return std::count(live.begin(), live.begin() + static_cast<std::ptrdiff_t>(carries), false);
  };
  for (std::ptrdiff_t before = 0; dead() > 0 && dead() != before;) {
    before = dead();
    stage(turn, specs);
  }
}

void check_not_captured(const Arrays& values) {
  for (const Array& value : snapshot(values)) {
    if (!value.is_traced()) continue;
    const Transform* owner = Handle::cell(value).tracer->transform.get();
    const Transform* active = innermost_transform();
    while (active != nullptr && active != owner) active = active->outer();
    if (active == nullptr) {
      fail<TypeError>("custom_vjp: the function captures a {} value; pass it as an argument",
                      owner->kind() == Transform::Kind::batch ? "mapped" : "differentiated");
    }
  }
}

std::pair<Arrays, Arrays> run_custom_forward(const CustomVjp& rule, const Arrays& primals) {
  if (!rule.forward) {
    fail<TypeError>(
        "custom_vjp: a rule that calls a custom_vjp function can be differentiated only twice once it is in a "
        "program's text, has a symbolic extent or captures a traced value; differentiate first, and then trace");
  }
  const auto [results, residuals] = rule.forward(snapshot(primals));
  check_not_captured(joined(results, residuals));
  const auto kept = [](const Array& result) { return result.is_weak() ? snapshot(result) : released(result); };
  return {map_arrays(results, kept), snapshot(residuals)};
}

Sparse run_custom_backward(const CustomVjp& rule, const Arrays& residuals, const Arrays& cotangents,
                           const Arrays& primals, const std::vector<bool>& active) {
  const Arrays given = rule.backward(snapshot(residuals), snapshot(cotangents));
  Sparse result(primals.size());
  for (std::size_t i = 0; i < primals.size(); ++i) {
    if (!active[i]) continue;
    if (i >= given.size()) {
      fail<TypeError>(
          "custom_vjp: the backward rule gives no cotangent for a differentiated {}; if the function captures it, "
          "pass it as an argument",
          to_string(primals[i].spec()));
    }
    result[i] = matched("custom_vjp", given[i], primals[i]);
  }
  return result;
}

}  // namespace fusible::detail
