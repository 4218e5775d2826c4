#pragma once

#include <limits>

#include "fusible/transforms.h"

// An op with its arguments, as the door and the transforms see it. dispatch/op.h makes one of a struct.
namespace fusible::detail {

struct Batched;
struct Call;
struct Code;
struct Derivative;
struct DeviceCall;
struct Step;
class Operation;

using Specs = std::vector<Spec>;
using AnyOp = std::shared_ptr<const Operation>;

/// A tangent or cotangent for each of several values. A missing one is zero.
using Sparse = std::vector<std::optional<Array>>;
using Derivatives = std::vector<std::optional<Derivative>>;

/// For each operand, whether its cotangent is wanted.
using Active = std::vector<bool>;

inline constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

/// What is true of an op whatever its arguments.
struct Nature {
  enum class Kind : std::uint8_t { other, pointwise, reduction, view, control };

  Kind kind = Kind::other;
  std::size_t fewest = 1;  ///< operands
  std::size_t most = 1;
  std::size_t first_scalar = unlimited;  ///< from here on, an operand may be a scalar
  std::size_t first_index = unlimited;   ///< from here on, the operands index the first
  bool takes_arrays = true;
  bool broadcasts = false;   ///< whether its operands do, to the shape of its result
  bool gives_scalar = true;  ///< whether a 0-d result stands for one
  bool only_moves = false;   ///< whether it only moves or adds elements, so that its rules serve for masks too
  bool keeps_order =
      false;  ///< whether a library op lays its result out as its first operand is, and not in C order
  bool has_text = true;
  bool repeats = false;  ///< whether a view may hold an element twice, and so is read-only

  // These follow from the struct's functions.
  bool is_library = false;
  bool has_pull = false;
  bool follows_masks = false;
};

/// One argument, by its keyword in a program's text. One that has its default is left out there, unless required.
struct Field {
  std::string_view keyword;
  std::variant<bool*, std::int64_t*, double*, DType*, Dims*, std::vector<Index>*, std::optional<bool>*,
               std::optional<DType>*, std::optional<Dims>*>
      value;
  bool is_required = false;
};

using Fields = std::vector<Field>;
inline constexpr bool required = true;

/// The bodies of a control op. The values that each captures follow the op's own operands, body by body.
struct Bodies : std::vector<std::shared_ptr<const Code>> {
  bool use_symbol = false;
};

/// Each virtual function is the struct's own of that name, if it has one. It needs `name` and `infer`, `record` or
/// `compute`, and a derivative unless no result is a float.
class Operation {
 public:
  virtual ~Operation() = default;

  /// Its struct, or null if that is of another type.
  template <class T>
  const T* as() const;

  /// A copy whose arguments may be changed.
  virtual std::shared_ptr<Operation> clone() const = 0;

  bool is_view() const { return nature.kind == Nature::Kind::view; }
  bool is_control() const { return nature.kind == Nature::Kind::control; }

  // ---- arguments and checks

  virtual std::string_view name() const = 0;
  virtual Fields fields() = 0;
  /// The argument that may name symbols, which are replaced when a program runs.
  virtual Dims* extents() = 0;
  virtual Bodies& bodies() = 0;

  Fields fields() const { return const_cast<Operation*>(this)->fields(); }
  const Dims* extents() const { return const_cast<Operation*>(this)->extents(); }
  const Bodies& bodies() const { return const_cast<Operation*>(this)->bodies(); }

  /// Refuses what only a program's text could hold.
  virtual void check_text(const Call& call) const = 0;

  /// The results' specs. It makes every check that needs no values, on operands whose extents may be symbols.
  virtual Specs infer(const Call& call) const = 0;

  /// Whether some values make it raise, or run for ever.
  virtual bool may_fail() const = 0;

  // ---- on ordinary arrays, with the engine lock. No transform sees the ops that these call.

  /// Checks the call, and adds its one result to the lazy graph.
  virtual Array record(const Call& call) const = 0;

  /// Or else, after `infer`, computes its results at once in host memory; see dispatch/library.h.
  virtual Arrays compute(const Call& call, const Specs& results) const = 0;

  /// Likewise on another device, unless the call must go through the host. The results may still need a cast.
  virtual std::optional<Arrays> on_device(const DeviceCall& call) const = 0;

  // ---- under a transform

  /// What `apply` does with an op that has `record`. By default, `dispatch`.
  virtual Array transformed(const Call& call) const = 0;

  /// The part of its first operand that it views or writes, if strides can describe that.
  virtual std::optional<Layout> layout(const Layout& base, const Shape& shape) const = 0;
  /// For a view, the operand with other values there.
  virtual Array put_back(const Array& operand, const Array& value) const = 0;

  /// The results as batches. By default the op is applied to batches, which suits one that counts axes from the end
  /// and whose operands have the same leading axes.
  virtual Arrays batch(const Batched& batched) const = 0;

  // ---- derivatives. They call public ops, so the backward pass is ordinary graph, and transforms nest.

  /// Whether the results change smoothly with this operand, given that they are floats or complex.
  virtual bool depends_on(const Call& call, std::size_t operand) const = 0;

  /// The tangent of each result. One operand at least has a tangent.
  virtual Sparse push(const Step& step, const Sparse& tangents) const = 0;

  /// The cotangent of each active operand, which may be left broadcast or in a wider dtype. Without it `push` is
  /// transposed, so the ops which that applies to the tangents must have one.
  virtual Sparse pull(const Step& step, const Active& active, const Sparse& cotangents) const = 0;

  /// Where a derivative with this mask can reach, along the leading axes. By default, everywhere.
  virtual std::optional<Array> reached(const Step& step, const Array& mask, bool backward) const = 0;

  /// In place of those three, an op with one result may follow masks itself.
  virtual Derivative forward(const Step& step, const Derivatives& tangents) const = 0;
  virtual Derivative backward(const Step& step, std::size_t operand, const Derivative& cotangent) const = 0;

  const Nature& nature;

 protected:
  explicit Operation(const Nature& nature) : nature(nature) {}
  Operation(const Operation&) = default;
  [[noreturn]] void lacks(std::string_view what) const;

  static inline constinit Bodies no_bodies;
};

struct Call {
  const Operation& op;
  std::span<const Operand> operands;

  const Array& array(std::size_t position) const { return *operands[position].array(); }

  /// The operands, if all are arrays.
  Arrays arrays() const;
};

/// An operand that owns its array.
struct Held {
  Held(Array value) : array(std::move(value)) {}
  Held(const Scalar& value) : scalar(value) {}
  Held(const Operand& value) : scalar(value.scalar()) {
    if (value.array() != nullptr) array = *value.array();
  }
  operator Operand() const { return array ? Operand(*array) : Operand(scalar); }

  std::optional<Array> array;
  Scalar scalar = false;
};

/// Arrays or Helds as operands.
template <class T>
std::vector<Operand> operands_of(const std::vector<T>& list) {
  return {list.begin(), list.end()};
}

}  // namespace fusible::detail
