#pragma once

#include "dispatch/apply.h"
#include "runtime/cell.h"

// How grad, jvp, vmap and trace hook into the door. Each wraps its arguments in tracers, and is handed every call
// that has one of those as its innermost operand. It answers by calling public ops on what its tracers hold, which
// the transforms outside it then see, so they nest.
namespace fusible::detail {

class Transform;
struct Marks;

/// An immutable value inside a transform.
struct Tracer {
  std::shared_ptr<Transform> transform;
  std::optional<Array> inner = {};          ///< the primal, the batch, or a traced value that happens to be known
  std::optional<Array> tangent = {};        ///< in forward mode
  std::int32_t id = 0;                      ///< on a tape or in a program
  std::shared_ptr<const Marks> marks = {};  ///< what else a derivative knows about it
};

/// Whether an array is neither traced nor weak.
inline bool is_ordinary(const Array& x) { return Handle::cell(x).tracer == nullptr && !x.is_weak(); }

/// Whether an op names a symbol, even deep in a body. If so, it cannot run until a program does.
bool uses_symbol(const Operation& op);

class Transform : public std::enable_shared_from_this<Transform>, Immovable {
 public:
  enum class Kind : std::uint8_t { derivative, batch, trace };

  explicit Transform(Kind kind) : kind_(kind) {}
  virtual ~Transform() = default;

  /// Answers a call. Its arrays are snapshots, which it may keep. It runs with only the outer transforms active.
  virtual Arrays process(const Call& call) = 0;

  /// Whether this is the cell of an argument that the function may write to, for its caller to see.
  virtual bool is_callers(const Cell& /*cell*/) const { return false; }

  /// Takes an `update` or a scatter that changes its first operand, a view of `whole`, whose cell is the caller's.
  virtual void write_in_place(const Array& /*whole*/, const Call& /*call*/) {}

  /// Calls `body` with this as the thread's innermost transform.
  void run(const std::function<void()>& body);

  Kind kind() const { return kind_; }
  bool is_running() const { return running_; }
  Transform* outer() const { return outer_; }

  /// Greater for a transform that started later. An array was made inside this one if its birth is not less.
  std::uint64_t start() const { return start_; }

  /// The tracer of an operand that belongs to this transform, or null. The operand must be a snapshot.
  const Tracer* own(const Operand& operand) const;

  /// What an operand holds if it belongs to this transform, and otherwise the operand itself.
  Held held_inside(const Operand& operand) const;

  /// A new array for a tracer of this transform. An argument cannot be written to.
  Array wrap(const Spec& spec, Tracer tracer, bool is_argument = false);

  /// Whether code asked for a value that this hides. It may have caught the error, and gone another way.
  bool has_refused = false;

  /// Whether it traces a body that may never run. An op there that fails on known values is left for the run.
  bool may_not_run = false;

 private:
  Kind kind_;
  bool running_ = false;
  Transform* outer_ = nullptr;
  std::uint64_t start_ = 0;
};

/// Makes another transform, or none, the thread's innermost for as long as it lives.
class TransformScope : Immovable {
 public:
  explicit TransformScope(Transform* transform) : transform_(transform), saved_(current()) {
    if (transform_ != nullptr) open += 1;
    if (transform_ != saved_) innermost = transform_;
  }
  ~TransformScope() {
    if (transform_ != saved_) innermost = saved_;
    if (transform_ != nullptr) open -= 1;
  }

  static Transform* current() { return open.load(std::memory_order_relaxed) > 0 ? innermost : nullptr; }

 private:
  static inline constinit thread_local Transform* innermost = nullptr;
  // The scopes with a transform, on all threads. It is far cheaper to read than a thread-local variable.
  static inline constinit std::atomic<int> open = 0;

  Transform* transform_;
  Transform* saved_;
};

inline Transform* innermost_transform() { return TransformScope::current(); }

/// The innermost transform of this kind on this thread, or null.
Transform* innermost_transform(Transform::Kind kind);

/// The array's present value, in a new array that later writes to either do not affect. It copies nothing, unless
/// the memory is shared. A tracer whose transform has ended gives way to the value that it holds.
Array snapshot(const Array& x);
Arrays snapshot(const Arrays& arrays);

/// A snapshot for the user to keep: it is writable, and no longer weak.
Array released(const Array& x);

/// The ordinary array behind `x`, if no trace or batch hides it.
std::optional<Array> known_value(const Array& x);

/// `x` as an ordinary array, for `function` to read. Throws TypeError if it is hidden, or if a derivative would be
/// lost.
Array ordinary(std::string_view function, const Array& x);

/// Offers a call to the transform that it belongs to. There is no answer if it belongs to none.
std::optional<Arrays> offer(const Call& call);

/// The results of a call: from its transform, or by executing it. Aliasing is left to the caller.
Arrays dispatch_all(const Call& call);
inline Array dispatch(const Call& call) { return std::move(dispatch_all(call).front()); }

}  // namespace fusible::detail
