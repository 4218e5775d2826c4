#include "dispatch/elements.h"

#include "dispatch/dtype_rules.h"
#include "fusible/detail/elements.h"
#include "graph/op_table.h"
#include "runtime/evaluate.h"
#include "runtime/small/small.h"
#include "runtime/write.h"

namespace fusible::detail {
namespace {

const std::int64_t* coordinate(const std::int64_t& part) { return &part; }
const std::int64_t* coordinate(const Index& part) { return std::get_if<std::int64_t>(&part); }

// The position of an element in the array's node, or -1 unless the index is an integer in range for every axis.
template <class Part>
std::int64_t position_of(const Array& x, std::span<const Part> index) {
  const Layout& layout = Handle::layout(x);
  if (index.size() != layout.shape.size()) return -1;
  std::int64_t position = layout.offset;
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    const std::int64_t* given = coordinate(index[axis]);
    const std::int64_t extent = layout.shape[axis];
    if (given == nullptr || *given < -extent || *given >= extent) return -1;
    position += (*given < 0 ? *given + extent : *given) * layout.strides[axis];
  }
  return position;
}

// The caller holds the engine lock, as for `read`. Each fills a 0-d constant, unless it declines.
bool compute(Op op, std::span<const Operand> operands, Node& result) {
  const Rule rule = info(op).rule;
  if (op == Op::pow || rule == Rule::selection) return false;
  std::array<Input, 3> inputs;
  bool has_array = false;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Array* array = inputs[i].array = operands[i].array();
    if (array == nullptr) continue;
    if (!is_ordinary(*array) || array->ndim() > 0 || (rule == Rule::comparison && array->dtype() == DType::uint64))
      return false;
    has_array = true;
  }
  if (!has_array) return false;
  const auto [operand, dtype] = signature(op, operands);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (inputs[i].array != nullptr) continue;
    if (rule == Rule::comparison && range_side(operands[i].scalar(), operand) != 0) return false;
    inputs[i].value = encode(operands[i].scalar(), operand, info(op).name);
    inputs[i].dtype = operand;
  }
  return map_single(Formula::map(op, operand), dtype, {inputs.data(), operands.size()}, result);
}

bool read(const Array& x, std::int64_t position, Node& result) {
  const Node& node = Handle::node(x);
  if (!is_at_hand(node)) return false;
  result.value = element_at(node, position);
  result.dtype = node.dtype;
  result.home = node.home;
  return true;
}

bool is_ready_for_write(const Array& x) {
  Handle::node(x).packings = nullptr;
  return Handle::writable(x) && Handle::node(x).is_exclusive() && !Claim::is_taken(&Handle::cell(x));
}

bool write(const Array& x, std::int64_t position, const Operand& value) {
  const Array* given = value.array();
  if (given != nullptr && (!is_ordinary(*given) || given->ndim() > 0)) return false;
  const EngineLock lock;
  const DType dtype = x.dtype();
  Node& node = Handle::node(x);
  if (!is_ready_for_write(x) || (given != nullptr && !is_at_hand(Handle::node(*given))) || !store_small(node))
    return false;
  Element element;
  if (given == nullptr) {
    element = encode(value.scalar(), dtype, "assign");
  } else {
    check_cast("assign", given->dtype(), dtype);
    element = compute_single(Formula::cast(dtype), dtype, std::array{Input{given}});
  }
  copy_element(node.buffer.data() + position * itemsize(dtype), element.bytes.data(), dtype);
  return true;
}

// It throws what a write of the value to this dtype would.
Input as_input(const Operand& value, DType dtype) {
  if (value.array() == nullptr) return {nullptr, encode(value.scalar(), dtype, "assign"), dtype};
  check_cast("assign", value.array()->dtype(), dtype);
  return {value.array()};
}

bool are_plain_vectors(const Array& x, const Array& index) {
  return x.ndim() == 1 && index.ndim() == 1 && is_ordinary(x) && is_ordinary(index) &&
         innermost_transform() == nullptr;
}

bool broadcasts_plainly(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::ranges::equal(from, std::span(to).last(from.size()), [](auto a, auto b) { return a == b || a == 1; });
}

template <class Fill>
Overwrite overwrite(Array& spare, Fill fill) {
  const EngineLock lock;
  if (!is_ordinary(spare) || !spare.is_scalar() || !Handle::is_sole(spare) ||
      Handle::node(spare).formula.kind != NodeKind::constant)
    return Overwrite::in_use;
  if (!fill(Handle::node(spare))) return Overwrite::declined;
  Handle::retype(spare);
  return Overwrite::done;
}

}  // namespace

std::optional<Array> get_element(const Array& x, std::span<const Index> index) {
  const std::int64_t position = position_of(x, index);
  if (position < 0) return std::nullopt;
  const EngineLock lock;
  NodeRef result = Node::constant({}, x.dtype(), {});
  return read(x, position, *result) ? std::optional(Handle::make_result(std::move(result))) : std::nullopt;
}

bool write_directly(const Array& x, const Layout& part, const Operand& value) {
  const Array* given = value.array();
  const std::int64_t size = count(part.shape);
  if (size == 1 && (given == nullptr || given->ndim() == 0)) return write(x, part.offset, value);
  // Python ends `x[i] += y` by assigning x[i] to itself.
  if (given != nullptr && &Handle::cell(*given) == &Handle::cell(x) && Handle::layout(*given) == part)
    return Handle::writable(x);
  if (!is_small(size) || (given != nullptr && !broadcasts_plainly(given->shape(), part.shape))) return false;
  const EngineLock lock;
  return is_ready_for_write(x) && write_small(Handle::node(x), part, as_input(value, x.dtype()));
}

Array make_spare_scalar() {
  const EngineLock lock;
  return Handle::make_result(Node::constant({}, DType::boolean, {}));
}

Overwrite overwrite_with_op(Array& spare, Op op, std::span<const Operand> operands) {
  if (innermost_transform() != nullptr) return Overwrite::declined;
  return overwrite(spare, [&](Node& result) { return compute(op, operands, result); });
}

Overwrite overwrite_with_value(Array& spare, const void* value, DType dtype) {
  if (innermost_transform() != nullptr) return Overwrite::declined;
  return overwrite(spare, [&](Node& result) {
    result.value = load_element(static_cast<const std::byte*>(value), dtype);
    result.dtype = dtype;
    result.home.reset();
    return true;
  });
}

Overwrite overwrite_with_element(Array& spare, const Array& x, std::span<const std::int64_t> index) {
  const std::int64_t position = is_ordinary(x) && innermost_transform() == nullptr ? position_of(x, index) : -1;
  if (position < 0) return Overwrite::declined;
  return overwrite(spare, [&](Node& result) { return read(x, position, result); });
}

bool read_element(const Array& x, std::span<const std::int64_t> index, void* value) {
  const std::int64_t position = is_ordinary(x) && innermost_transform() == nullptr ? position_of(x, index) : -1;
  if (position < 0) return false;
  const EngineLock lock;
  const Node& node = Handle::node(x);
  const bool is_ready = is_at_hand(node);
  if (!is_ready && (!is_on_host(node) || DryRun::is_active())) return false;
  const Element element = is_ready ? element_at(node, position) : read_element(Handle::view(x, {{}, {}, position}));
  copy_element(static_cast<std::byte*>(value), element.bytes.data(), x.dtype());
  return true;
}

std::optional<DType> read_op(Op op, std::span<const Operand> numbers, void* value) {
  if (op == Op::pow || op == Op::floor_divide || info(op).rule == Rule::selection) return std::nullopt;
  const auto [operand, dtype] = signature(op, numbers);
  std::array<Input, 3> inputs;
  for (std::size_t i = 0; i < numbers.size(); ++i)
    inputs[i] = {nullptr, encode(numbers[i].scalar(), operand, info(op).name), operand};
  const EngineLock lock;
  const Element result = compute_single(Formula::map(op, operand), dtype, {inputs.data(), numbers.size()});
  copy_element(static_cast<std::byte*>(value), result.bytes.data(), dtype);
  return dtype;
}

std::optional<Array> read_few(const Array& x, const Array& index) {
  if (!are_plain_vectors(x, index)) return std::nullopt;
  const EngineLock lock;
  NodeRef few = take_small(x, index);
  return few.get() != nullptr ? std::optional(Handle::make(std::move(few))) : std::nullopt;
}

bool write_few(const Array& x, const Array& index, const Operand& value) {
  const Array* given = value.array();
  if (!are_plain_vectors(x, index) || (given != nullptr && !is_ordinary(*given))) return false;
  const EngineLock lock;
  return is_ready_for_write(x) && (!Backend::has_other_devices || Handle::node(x).home) &&
         put_small(x, index, as_input(value, x.dtype()));
}

Array glimpse(const Array& view) {
  if (!is_ordinary(view) || innermost_transform() != nullptr) return view;
  const EngineLock lock;
  if (std::exchange(Handle::node(view).was_glimpsed, true)) evaluate(Handle::node(view));
  NodeRef copy = record_cast(view, view.dtype(), view.shape());
  evaluate({.roots = std::array{copy.get()}, .frugal = true});
  return Handle::make(std::move(copy));
}

void set_small_tier(bool is_on) {
  static constinit std::optional<NothingSmall> off;
  const EngineLock lock;
  off.reset();
  if (!is_on) off.emplace();
}

bool write_element(const Array& x, std::span<const std::int64_t> index, const Operand& value) {
  const std::int64_t position = is_ordinary(x) && innermost_transform() == nullptr ? position_of(x, index) : -1;
  return position >= 0 && write(x, position, value);
}

}  // namespace fusible::detail
