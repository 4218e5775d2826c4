#pragma once

#include "core/fail.h"
#include "dispatch/rules.h"
#include "dispatch/shape_rules.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/indexing.h"
#include "fusible/manipulation.h"
#include "fusible/reduction.h"

// Makes an Operation of an op's struct, and declares the ops that most rules call. docs/adding-an-op.md shows how
// to write one.
namespace fusible::detail {

/// Lists each op that some code uses, with its default arguments, for the parser. A struct that stands for several
/// ops gives them in `variants`.
struct Listing {
  explicit Listing(std::vector<AnyOp> (*make)()) noexcept : make(make), next(std::exchange(first, this)) {}

  static inline constinit const Listing* first = nullptr;
  std::vector<AnyOp> (*make)();
  const Listing* next;
};

template <class T>
class Described final : public Operation {
 public:
  explicit Described(T arguments) : Operation(own_nature), op(std::move(arguments)) { std::ignore = &listing; }

  static constexpr Nature own_nature = [] {
    Nature given;
    if constexpr (requires { T::nature; }) given = T::nature;
    given.is_library = requires { &T::compute; };
    given.has_pull = requires { &T::pull; };
    given.follows_masks = requires { &T::forward; };
    return given;
  }();

  std::shared_ptr<Operation> clone() const override { return std::make_shared<Described>(*this); }
  Specs infer(const Call& call) const override { return {op.infer(call)}; }

  std::string_view name() const override {
    if constexpr (requires { op.name(); }) {
      return op.name();
    } else {
      return T::name;
    }
  }

  Bodies& bodies() override {
    if constexpr (requires { &T::bodies; }) return op.bodies;
    return no_bodies;
  }

  Fields fields() override {
    if constexpr (requires { &T::fields; }) return op.fields();
    return {};
  }
  Dims* extents() override {
    if constexpr (requires { &T::extents; }) return op.extents();
    return nullptr;
  }
  void check_text(const Call& call) const override {
    if constexpr (requires { &T::check_text; }) return op.check_text(call);
  }
  bool may_fail() const override {
    if constexpr (requires { &T::may_fail; }) return op.may_fail();
    return false;
  }
  Array record(const Call& call) const override {
    if constexpr (requires { &T::record; }) return op.record(call);
    lacks("graph");
  }
  Arrays compute(const Call& call, const Specs& results) const override {
    if constexpr (requires { &T::compute; }) return {op.compute(call, results)};
    lacks("routine");
  }
  std::optional<Arrays> on_device(const DeviceCall& call) const override {
    if constexpr (requires { &T::on_device; }) return op.on_device(call);
    return {};
  }
  Array transformed(const Call& call) const override {
    if constexpr (requires { &T::transformed; }) return op.transformed(call);
    return transformed_as_usual(call);
  }
  std::optional<Layout> layout(const Layout& base, const Shape& shape) const override {
    if constexpr (requires { &T::layout; }) return op.layout(base, shape);
    return {};
  }
  Array put_back(const Array& operand, const Array& value) const override {
    if constexpr (requires { &T::put_back; }) return op.put_back(operand, value);
    lacks("inverse");
  }
  Arrays batch(const Batched& batched) const override {
    if constexpr (requires { &T::batch; }) return {op.batch(batched)};
    return apply_all({*this, operands_of(batched.batches())});
  }
  bool depends_on(const Call& call, std::size_t operand) const override {
    if constexpr (requires { &T::depends_on; }) return op.depends_on(call, operand);
    return true;
  }
  Sparse push(const Step& step, const Sparse& tangents) const override {
    if constexpr (requires { &T::push; }) return op.push(step, tangents);
    lacks("derivative");
  }
  Sparse pull(const Step& step, const Active& active, const Sparse& cotangents) const override {
    if constexpr (requires { &T::pull; }) return op.pull(step, active, cotangents);
    lacks("rule for reverse mode");
  }
  std::optional<Array> reached(const Step& step, const Array& mask, bool backward) const override {
    if constexpr (requires { &T::reached; }) return op.reached(step, mask, backward);
    return {};
  }
  Derivative forward(const Step& step, const Derivatives& tangents) const override {
    if constexpr (requires { &T::forward; }) return op.forward(step, tangents);
    lacks("rule for forward mode");
  }
  Derivative backward(const Step& step, std::size_t operand, const Derivative& cotangent) const override {
    if constexpr (requires { &T::backward; }) return op.backward(step, operand, cotangent);
    lacks("rule for reverse mode");
  }

  T op;

 private:
  static std::vector<AnyOp> listed() {
    const auto describe = [](const T& one) -> AnyOp { return std::make_shared<Described>(one); };
    if constexpr (requires { &T::variants; }) {
      return each_of(T::variants(), describe);
    } else {
      return {describe(T{})};
    }
  }

  static inline const Listing listing{listed};
};

template <class T>
const T* Operation::as() const {
  return &nature == &Described<T>::own_nature ? &static_cast<const Described<T>*>(this)->op : nullptr;
}

template <class T>
concept OpStruct = std::is_aggregate_v<T> && requires { &T::infer; };

template <OpStruct T>
AnyOp any_op(T op) {
  return std::make_shared<Described<T>>(std::move(op));
}

template <OpStruct T>
Array apply(T op, std::initializer_list<Operand> operands) {
  return apply({Described(std::move(op)), operands});
}

template <OpStruct T>
Arrays apply_all(T op, const Arrays& operands) {
  return apply_all({Described(std::move(op)), operands_of(operands)});
}

}  // namespace fusible::detail
