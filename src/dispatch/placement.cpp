#include "dispatch/placement.h"

#include "core/fail.h"
#include "dispatch/transform.h"
#include "runtime/evaluate.h"
#include "runtime/record.h"

namespace fusible {

using namespace detail;

namespace {

constinit thread_local bool is_program_on_gpu = false;

// The node behind an array, through any derivatives and batches. A trace may hide it. The array's cell holds it.
const Node* node_behind(const Array& x) {
  const Cell* cell = &Handle::cell(x);
  while (cell->tracer != nullptr && cell->tracer->inner) cell = &Handle::cell(*cell->tracer->inner);
  return cell->node.get();
}

// The same values as all of `node`, in a new one with this home.
NodeRef twin(Node& node, std::optional<Device> home) {
  const bool is_constant = node.formula.kind == NodeKind::constant;
  NodeRef copy = is_constant ? Node::constant(node.value, node.dtype, node.shape)
                             : record_cast(Handle::make(NodeRef(&node)), node.dtype, node.shape);
  copy->home = home;
  return copy;
}

}  // namespace

void detail::check_dtype_on(std::string_view function, DType dtype, Device device) {
  if (!Backend::has_narrow_devices || component(dtype) != DType::float64 || Backend::of(device).has_float64(device))
    return;
  fail<TypeError>(
      "{}: {} has no float64, so it cannot hold {} elements; ask for {} with dtype= or astype, or do this on the "
      "device 'cpu'",
      function, device.name(), name(dtype), is_complex(dtype) ? "complex64" : "float32");
}

DType detail::widest_float(const Array& x) {
  if (!Backend::has_narrow_devices) return DType::float64;
  const EngineLock lock;
  const Device device = x.device();
  return Backend::of(device).has_float64(device) ? DType::float64 : DType::float32;
}

Array detail::with_home(Array x, std::optional<Device> home) {
  if (!Handle::is_sole(x) || Handle::node(x).is_shared())
    return Handle::with_flags(Handle::make(twin(Handle::node(x), home), Handle::layout(x), Handle::writable(x)), x);
  Handle::node(x).home = home;
  return x;
}

Array detail::placed_like(Array x, std::span<const Array> models) {
  if (x.is_traced() || x.is_weak()) return x;
  const EngineLock lock;
  for (const Array& model : models) {
    const Node* node = node_behind(model);
    if (node == nullptr || !node->home) continue;
    check_dtype_on("placing an array", x.dtype(), *node->home);
    return fixed(std::move(x), node->home);
  }
  return x;
}

Array detail::transferred(const Array& x, Device device) {
  const NodeRef held(&Handle::node(x));
  Node& node = *held;
  Layout layout = Handle::layout(x);
  const Span span = x.size() > 0 ? span_of(layout) : Span{0, -1};
  const std::int64_t length = span.last - span.first + 1;
  if (x.size() == 0 || node.formula.kind == NodeKind::constant) {
    const bool repeats = length < x.size();
    NodeRef constant = Node::constant(node.value, x.dtype(), repeats ? Shape{length} : x.shape());
    constant->home = device;
    layout.offset -= span.first;
    return Handle::with_flags(Handle::make(std::move(constant), repeats ? layout : dense(x.shape())), x);
  }
  if (length > x.size()) {
    const Dims axes = axes_by_stride(layout);
    const Layout turned = permute(layout, axes);
    NodeRef packed = record_cast(Handle::view(x, turned), x.dtype(), turned.shape);
    packed->home = device_of(node);
    const Dims strides = dense(turned.shape).strides;
    for (std::size_t i = 0; i < axes.size(); ++i) layout.strides[axes[i]] = strides[i];
    layout.offset = 0;
    return Handle::with_flags(transferred(Handle::make(std::move(packed), layout), device), x);
  }
  evaluate(node);
  const std::int64_t size = itemsize(x.dtype());
  NodeRef copy = Node::data(copied(node.buffer, span.first * size, length * size, device), x.dtype(),
                            is_contiguous(layout) ? x.shape() : Shape{length});
  copy->home = device;
  layout.offset -= span.first;
  return Handle::with_flags(Handle::make(std::move(copy), layout), x);
}

ProgramOnGpu::ProgramOnGpu(const Arrays& inputs, bool has_constant_there) : before_(is_program_on_gpu) {
  if (!Backend::has_other_devices || before_) return;
  is_program_on_gpu =
      has_constant_there || std::ranges::any_of(inputs, [](const Array& x) { return !is_host(x.device()); });
}

ProgramOnGpu::~ProgramOnGpu() { is_program_on_gpu = before_; }

// With another device as the default, a constant that floated would take a program of the CPU's arrays there.
bool detail::should_float(const Array& x) {
  return is_program_on_gpu && !x.is_traced() && Handle::node(x).home == Device() && is_host(default_device());
}

Device Array::device() const {
  const EngineLock lock;
  const Node* node = node_behind(*this);
  return node != nullptr ? device_of(*node) : default_device();
}

Array Array::to_device(const Device& device) const {
  if (innermost_transform(Transform::Kind::trace) != nullptr) return *this;
  const EngineLock lock;
  check_dtype_on("placing an array", dtype_, device);
  if (is_traced()) {
    const Node* node = node_behind(*this);
    if (node == nullptr || node->home.value_or(device) == device) return *this;
    return ordinary("to_device", *this).to_device(device);
  }
  const NodeRef held(&Handle::node(*this));
  Node& node = *held;
  if (device_of(node) == device) {
    if (node.is_data()) compute_on(node, device);  // while it floated, its buffer could lie anywhere
    node.home = device;
    return *this;
  }
  // What floats and is pending can be computed there to begin with.
  const bool is_free = !node.home && !node.is_data() && node.formula.kind != NodeKind::constant;
  Array moved = is_free ? *this : transferred(*this, device);
  if (is_free || !is_contiguous(Handle::layout(moved)))
    moved = with_home(Handle::with_flags(Handle::make(record_cast(moved, dtype_, shape())), *this), device);
  return Handle::with_weak(std::move(moved), false);
}

}  // namespace fusible
