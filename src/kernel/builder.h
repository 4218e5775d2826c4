#pragma once

#include <initializer_list>
#include <span>
#include <unordered_map>

#include "kernel/body.h"
#include "kernel/parameter.h"

namespace fusible::detail {

class Builder;

/// A value under construction. Its operators add primitives, so that a lowering reads like its mathematics.
struct Value {
  Builder* builder = nullptr;
  ValueId id = no_value;

  Type type() const;
  explicit operator bool() const = delete;  // a Value is not known until the kernel runs; use `select`
};

/// Builds a body. Equal instructions are made once, and `finish` drops those that no store needs.
class Builder {
 public:
  Builder() = default;

  /// Starts a body with the streams and functions of another, in order to rewrite it.
  explicit Builder(const Body& model) : body_{model.streams, model.functions, {}, {}} {}

  Value emit(const Instr& instr);
  Value emit(Prim prim, Type type, std::initializer_list<Value> args, std::uint64_t immediate = 0);

  /// A literal, converted to `type`.
  template <class T>
  Value constant(Type type, T value) {
    std::uint64_t bits = 0;
    if (type == Type::f32) {
      bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    } else if (type == Type::f64) {
      bits = std::bit_cast<std::uint64_t>(static_cast<double>(value));
    } else {
      bits = static_cast<std::uint64_t>(value) & (is_wide(type) ? ~std::uint64_t{0} : 0xffffffff);
    }
    return emit(Prim::constant, type, {}, bits);
  }

  /// One of a narrow dtype is extended again, which shows a back end how few bits it has.
  Value parameter(const Parameter& parameter);

  /// The parameter that `value` is, or null if it is computed.
  const Parameter* as_parameter(Value value) const;

  /// A stream of bfloat16 is one of uint16 to the back ends, with a shift beside each access.
  std::int32_t add_stream(DType format);
  Value load(std::int32_t stream);
  Value gather(std::int32_t stream, Value index);
  void store(std::int32_t stream, Value value);

  /// Calls a function of the back end's library. The name must outlive the body.
  Value call(std::string_view function, Type result, std::initializer_list<Value> args);
  Value call(std::string_view function, std::initializer_list<Value> args) {
    return call(function, args.begin()->type(), args);
  }

  /// How many calls have been asked for.
  int calls() const { return calls_; }

  const Instr& instr(Value value) const { return body_.instrs[value.id]; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  Body finish();

 private:
  struct Hash {
    std::size_t operator()(const Instr& instr) const noexcept {
      std::uint64_t hash = instr.immediate + static_cast<std::uint64_t>(instr.prim);
      for (const ValueId arg : instr.args)
        hash = (std::rotl(hash, 19) ^ static_cast<std::uint32_t>(arg)) * 0x9e3779b97f4a7c15;
      return hash;
    }
  };

  Value widened(std::int32_t stream, Value loaded) const;

  Body body_;
  std::vector<std::int32_t> upper_halves_;  // the streams of bfloat16
  std::vector<Parameter> parameters_;
  std::vector<ValueId> parameter_values_;
  std::unordered_map<Instr, ValueId, Hash> known_;
  int calls_ = 0;
};

/// A Value, or a literal that takes the type of the Value beside it.
template <class T>
concept Term = std::same_as<T, Value> || std::is_arithmetic_v<T>;

template <class A, class B>
concept Terms = Term<A> && Term<B> && (std::same_as<A, Value> || std::same_as<B, Value>);

/// `term` as a Value of the same type as `model`.
template <Term T>
Value like(Value model, T term) {
  if constexpr (std::same_as<T, Value>) {
    return term;
  } else {
    return model.builder->constant(model.type(), term);
  }
}

template <class A, class B>
  requires Terms<A, B>
Value either(A a, B b) {
  if constexpr (std::same_as<A, Value>) {
    return a;
  } else {
    return b;
  }
}

template <class A, class B>
Value binary(Prim prim, A a, B b) {
  const Value model = either(a, b);
  const bool compares = prim >= Prim::eq && prim <= Prim::le;
  return model.builder->emit(prim, compares ? Type::boolean : model.type(), {like(model, a), like(model, b)});
}

inline Value unary(Prim prim, Value x) { return x.builder->emit(prim, x.type(), {x}); }

// clang-format off
template <class A, class B> requires Terms<A, B> Value operator+(A a, B b) { return binary(Prim::add, a, b); }
template <class A, class B> requires Terms<A, B> Value operator-(A a, B b) { return binary(Prim::sub, a, b); }
template <class A, class B> requires Terms<A, B> Value operator*(A a, B b) { return binary(Prim::mul, a, b); }
template <class A, class B> requires Terms<A, B> Value operator/(A a, B b) { return binary(Prim::div, a, b); }
template <class A, class B> requires Terms<A, B> Value operator&(A a, B b) { return binary(Prim::bit_and, a, b); }
template <class A, class B> requires Terms<A, B> Value operator|(A a, B b) { return binary(Prim::bit_or, a, b); }
template <class A, class B> requires Terms<A, B> Value operator^(A a, B b) { return binary(Prim::bit_xor, a, b); }
template <class A, class B> requires Terms<A, B> Value operator<<(A a, B b) { return binary(Prim::shl, a, b); }
template <class A, class B> requires Terms<A, B> Value operator>>(A a, B b) { return binary(Prim::shr, a, b); }
template <class A, class B> requires Terms<A, B> Value operator==(A a, B b) { return binary(Prim::eq, a, b); }
template <class A, class B> requires Terms<A, B> Value operator!=(A a, B b) { return binary(Prim::ne, a, b); }
template <class A, class B> requires Terms<A, B> Value operator<(A a, B b) { return binary(Prim::lt, a, b); }
template <class A, class B> requires Terms<A, B> Value operator<=(A a, B b) { return binary(Prim::le, a, b); }
template <class A, class B> requires Terms<A, B> Value operator>(A a, B b) { return binary(Prim::lt, b, a); }
template <class A, class B> requires Terms<A, B> Value operator>=(A a, B b) { return binary(Prim::le, b, a); }
template <class A, class B> requires Terms<A, B> Value min(A a, B b) { return binary(Prim::min, a, b); }
template <class A, class B> requires Terms<A, B> Value max(A a, B b) { return binary(Prim::max, a, b); }
// clang-format on

template <class A, class B>
  requires Terms<A, B>
Value select(Value condition, A a, B b) {
  const Value model = either(a, b);
  return model.builder->emit(Prim::select, model.type(), {condition, like(model, a), like(model, b)});
}

/// a * b + c, rounded once.
template <Term B, Term C>
Value fma(Value a, B b, C c) {
  return a.builder->emit(Prim::fma, a.type(), {a, like(a, b), like(a, c)});
}

Value operator-(Value x);
/// Every bit flipped, or the negation of a boolean.
Value operator~(Value x);
Value bitcast(Value x, Type type);
/// The low bits of an integer that a format holds, with their sign if it has one.
Value extended(Value x, DType format);
/// `Prim::convert`, and also to and from booleans.
Value convert(Value x, Type type);
/// The absolute value of a float.
Value fabs(Value x);
/// A float with the magnitude of `x` and the sign of `sign`.
Value copysign(Value x, Value sign);
inline Value sqrt(Value x) { return unary(Prim::sqrt, x); }
inline Value floor(Value x) { return unary(Prim::floor, x); }
inline Value isnan(Value x) { return binary(Prim::ne, x, x); }

}  // namespace fusible::detail
