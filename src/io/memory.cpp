// Elements on their way in and out of Fusible.
#include "fusible/memory.h"

#include "core/fail.h"
#include "dispatch/placement.h"
#include "dispatch/transform.h"
#include "fusible/detail/sharing.h"
#include "runtime/evaluate.h"
#include "runtime/record.h"
#include "runtime/write.h"

namespace fusible {

using namespace detail;

namespace {

constexpr std::int64_t largest_locked_copy = 1 << 20;

Layout checked_layout(std::string_view function, const Memory& memory) {
  check_shape(function, memory.shape, memory.dtype);
  if (memory.strides.size() != memory.shape.size()) {
    fail<ValueError>("{}: shape {} and strides {} differ in length", function, describe(memory.shape),
                     describe(memory.strides));
  }
  const bool is_aligned = reinterpret_cast<std::intptr_t>(memory.data) % itemsize(component(memory.dtype)) == 0;
  if (count(memory.shape) > 0 && (memory.data == nullptr || !is_aligned)) {
    fail<ValueError>("{}: the data is null, or is not aligned for {}", function, name(memory.dtype));
  }
  return {memory.shape, memory.strides, 0};
}

std::optional<Device> home_of(const Memory& memory) {
  return is_host(memory.device) ? std::nullopt : std::optional(memory.device);
}

// Counts as an export for as long as it lives.
class Export : Immovable {
 public:
  explicit Export(Node& node) : node_(&node) { node.exports += 1; }
  ~Export() {
    const EngineLock lock;
    node_->exports -= 1;
    node_ = {};
  }

 private:
  NodeRef node_;
};

}  // namespace

Array borrow(const Memory& memory) {
  Layout layout = checked_layout("borrow", memory);
  const EngineLock lock;
  const std::optional<Device> home = home_of(memory);
  if (count(layout.shape) == 0) return fixed(Handle::make(Node::constant({}, memory.dtype, layout.shape)), home);
  const Span span = span_of(layout);
  layout.offset = -span.first;
  Buffer buffer = Buffer::borrow(static_cast<std::byte*>(memory.data) + span.first * itemsize(memory.dtype),
                                 memory.owner, memory_of(memory.device), memory.is_abandoned);
  const bool writable = memory.writable && !is_broadcast(layout);
  NodeRef node = Node::data(std::move(buffer), memory.dtype,
                            is_contiguous(layout) ? layout.shape : Shape{span.last - span.first + 1});
  node->home = home;
  return Handle::make(std::move(node), layout, writable);
}

Array copy_from(const Memory& memory) {
  const Layout layout = checked_layout("asarray", memory);
  const EngineLock lock;
  const std::int64_t bytes = count(layout.shape) * itemsize(memory.dtype);
  if (bytes == 0 || !is_contiguous(layout) || !is_host(memory.device)) {
    const HostScope on_host;
    return fixed(Handle::make(record_cast(borrow(memory), memory.dtype, layout.shape)), home_of(memory));
  }
  if (bytes > largest_locked_copy) return Handle::make(copy_on_host(borrow(memory)));
  return copy_of(memory.data, memory.dtype, layout.shape);
}

Memory share(const Array& array) {
  const Array x = ordinary("share", array);
  const EngineLock lock;
  const bool is_copy = !is_on_host(Handle::node(x)) || array.is_traced();
  Memory memory = share_on_device(on_host(x));
  memory.writable &= !is_copy;
  return memory;
}

Memory share_on_device(const Array& array, void* stream) {
  const Array x = ordinary("share", array);
  const EngineLock lock;
  take_buffer(Handle::cell(x));
  const Device device = Handle::node(x).buffer.device();
  Backend::of(device).order_before(device, stream);
  return {x.size() > 0 ? Handle::data(x) : Handle::node(x).buffer.data(),
          x.dtype(),
          x.shape(),
          Handle::layout(x).strides,
          Handle::writable(x) && !array.is_traced(),  // a write would reach only this snapshot of its value
          std::make_shared<Export>(Handle::node(x)),
          device};
}

void detail::share_for_life(const Array& array) {
  const Array x = ordinary("share", array);
  const EngineLock lock;
  take_buffer(Handle::cell(x));
  Handle::node(x).exports |= 1 << 30;  // a bit that no count of exports reaches
}

bool detail::is_shared(const Array& x) {
  const EngineLock lock;
  return !x.is_traced() && Handle::node(x).is_shared();
}

std::shared_ptr<void> detail::lender_of(const Array& x) {
  const EngineLock lock;
  return !x.is_traced() && Handle::node(x).buffer.is_foreign() ? Handle::node(x).buffer.owner() : nullptr;
}

Array detail::lent(const Array& x) {
  const EngineLock lock;
  if (!is_shared(x)) return x;
  return Handle::with_flags(Handle::make(Handle::node(x).lend(), Handle::layout(x), false), x);
}

Array detail::lend(const Memory& memory) {
  const EngineLock lock;
  Array x = borrow(memory);
  Handle::node(x).lent = true;
  Handle::set_writable(x, false);
  return x;
}

bool Loan::begin(const Array& x, Terms terms) {
  if (!is_ordinary(x)) return false;
  const EngineLock lock;
  Cell& cell = Handle::cell(x);
  if (cell.node->lent || cell.node->home || !is_on_host(*cell.node)) return false;
  const bool is_ready = store_small(*cell.node);
  if (!is_ready || !cell.node->is_exclusive() || Claim::is_taken(&cell)) {
    if (terms == Terms::at_hand && !(is_ready && is_small(count(cell.node->shape)))) return false;
    take_buffer(cell);
    if (!is_at_hand(*cell.node)) return false;
  }
  array_.emplace(x);
  cell.node->exports += 1;
  cell.node->packings = nullptr;
  data_ = count(x.shape()) > 0 ? Handle::data(x) : cell.node->buffer.data();
  return true;
}

// A cell keeps its node for as long as that is shared.
Loan::~Loan() {
  if (data_ == nullptr) return;
  const EngineLock lock;
  Handle::node(*array_).exports -= 1;
}

const Dims& Loan::strides() const { return Handle::layout(*array_).strides; }

std::shared_ptr<void> Loan::extended() const {
  const EngineLock lock;
  return std::make_shared<Export>(Handle::node(*array_));
}

bool Loan::holds(const void* address) const {
  if (data_ == nullptr) return false;
  const Node& node = Handle::node(*array_);
  const std::int64_t offset =
      std::bit_cast<std::int64_t>(address) - std::bit_cast<std::int64_t>(node.buffer.data());
  return offset >= 0 && offset < node.bytes();
}

std::optional<Array> Loan::view_of(const Memory& memory) const {
  if (memory.dtype != array_->dtype() || count(memory.shape) == 0 || !holds(memory.data)) return std::nullopt;
  const Node& node = Handle::node(*array_);
  const std::int64_t bytes = static_cast<std::byte*>(memory.data) - node.buffer.data();
  const Layout layout{memory.shape, memory.strides, bytes / itemsize(memory.dtype)};
  const Span span = span_of(layout);
  if (bytes % itemsize(memory.dtype) != 0 || span.first < 0 || span.last >= count(node.shape)) return std::nullopt;
  return Handle::view(*array_, layout, memory.writable && !is_broadcast(layout));
}

Array detail::copy_of(const void* data, DType dtype, const Shape& shape) {
  const EngineLock lock;
  const std::int64_t bytes = count(shape) * itemsize(dtype);
  if (bytes == 0) return Handle::make(Node::constant({}, dtype, shape));
  Buffer buffer = Buffer::allocate(bytes);
  std::memcpy(buffer.data(), data, bytes);
  return Handle::make(Node::data(std::move(buffer), dtype, shape));
}

bool detail::are_views_of_one_array(const Array& a, const Array& b) { return &Handle::cell(a) == &Handle::cell(b); }

void detail::set_writable(Array& x, bool writable) { Handle::set_writable(x, writable); }

Scalar Array::item() const {
  if (size() != 1)
    fail<ValueError>("item: an array of shape {} does not have exactly one element", describe(shape()));
  if (is_traced()) return ordinary("item", *this).item();
  const EngineLock lock;
  return decode(read_element(*this).bytes.data(), dtype_);
}

void Array::read(void* destination, DType dtype) const {
  if (dtype != dtype_)
    fail<TypeError>("to_vector: the array is {}, not {}; convert it with astype", name(dtype_), name(dtype));
  const Array x = ordinary("to_vector", *this);
  if (size() == 0) return;
  const EngineLock lock;
  const Array target =
      borrow({.data = destination, .dtype = dtype, .shape = shape(), .strides = dense(shape()).strides});
  write(target, record_cast(on_host(x), dtype, shape()));
}

}  // namespace fusible
