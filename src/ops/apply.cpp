#include "ops/apply.h"

#include <utility>

#include "core/lock.h"
#include "graph/op_table.h"

namespace fusible::detail {
namespace {

constinit thread_local Recorder* innermost = nullptr;

struct OtherOp {
  std::string_view name;
  Array (*apply)(const Call&);
};

// The ops after the elementwise ones, in the order of `Op`.
constexpr auto other_ops = std::to_array<OtherOp>({
    {"clip", apply_clip},         {"astype", apply_astype},     {"matmul", apply_matmul},
    {"sum", apply_reduction},     {"mean", apply_reduction},    {"var", apply_reduction},
    {"std", apply_reduction},     {"min", apply_reduction},     {"max", apply_reduction},
    {"argmin", apply_reduction},  {"argmax", apply_reduction},  {"all", apply_reduction},
    {"any", apply_reduction},     {"index", apply_index},       {"reshape", apply_view},
    {"permute_dims", apply_view}, {"broadcast_to", apply_view}, {"full", apply_creation},
    {"arange", apply_creation},   {"linspace", apply_creation}, {"eye", apply_creation},
    {"assign", apply_assign},
});
static_assert(elementwise_ops.size() + other_ops.size() == static_cast<std::size_t>(Op::assign) + 1);

const OtherOp& other(Op op) { return other_ops[static_cast<std::size_t>(op) - elementwise_ops.size()]; }

// Puts this thread's recorders back when it ends.
class RecorderScope {
 public:
  RecorderScope() : saved_(std::exchange(innermost, nullptr)) {}
  RecorderScope(const RecorderScope&) = delete;
  RecorderScope& operator=(const RecorderScope&) = delete;
  ~RecorderScope() { innermost = saved_; }
  Recorder* saved() const { return saved_; }

 private:
  Recorder* saved_;
};

}  // namespace

Recorder::Recorder() : outer_(std::exchange(innermost, this)) {}

Recorder::~Recorder() { innermost = outer_; }

std::string_view name(Op op) { return is_elementwise(op) ? info(op).name : other(op).name; }

Array apply(Op op, std::span<const Operand> operands, const Attributes& attributes) {
  const EngineLock lock;
  const RecorderScope scope;
  const Call call{op, operands, attributes};
  Array result = is_elementwise(op) ? apply_elementwise(call) : other(op).apply(call);
  for (Recorder* recorder = scope.saved(); recorder != nullptr; recorder = recorder->outer_) {
    innermost = recorder->outer_;
    recorder->record(call, result);
  }
  return result;
}

}  // namespace fusible::detail
