#include "loops/run/helpers.h"

#include "backend/cpu/scalar/evaluate.h"
#include "core/element.h"

namespace fusible::detail::loops {
namespace {

using cpu::pointer_to;
using cpu::scalar::as_float;
using cpu::scalar::bits_of;
using cpu::scalar::Saved;

std::int64_t integer_at(Address address, DType dtype) {
  const auto words = std::bit_cast<std::array<std::int64_t, 2>>(load_element(pointer_to(address), dtype));
  return cpu::scalar::extended(words[0], dtype);
}

// Gives how many there are, or -1 if an index is out of bounds. `x` are the arguments of a Select.
std::int64_t list_items(const std::int64_t* x, DType selector, std::int64_t stride, Address* items) {
  const auto [first, step, length, table, extent] = std::array{x[0], x[1], x[2], x[5], x[6]};
  if (selector == DType::boolean) {
    std::int64_t count = 0;
    for (std::int64_t i = 0; i < length; ++i) {
      items[count] = table + i * stride;
      count += *pointer_to<std::uint8_t>(first + i * step) != 0 ? 1 : 0;
    }
    return count;
  }
  for (std::int64_t i = 0; i < length; ++i) {
    const Address at = first + i * step;
    const std::int64_t index = selector == DType::int64   ? *pointer_to<std::int64_t>(at)
                               : selector == DType::int32 ? *pointer_to<std::int32_t>(at)
                                                          : integer_at(at, selector);
    if (index < -extent || index >= extent) return -1;
    items[i] = table + (index < 0 ? index + extent : index) * stride;
  }
  return length;
}

template <std::uint64_t Size>
void move_items(Frame& frame, std::span<const Address> items, Address listed, bool writes) {
  auto* log = pointer_to<Saved>(frame.log);
  for (const Address item : items) {
    if (writes) {
      std::memcpy(&log->bits, pointer_to(item), Size);
      log++->place = item | Size << 56;
    }
    std::memcpy(pointer_to(writes ? item : listed), pointer_to(writes ? listed : item), Size);
    listed += Size;
  }
  frame.log = cpu::address_of(log);
}

// Neighbouring axes that are all reduced, or all kept.
struct Run {
  std::int64_t extent;
  bool is_reduced;
  std::int64_t from_stride;
  std::int64_t to_stride;
};

// Adds rows to one, in their order, as NumPy's loop would with a call for each.
template <class T, int Bytes>
void add_rows(Address to, Address from, std::int64_t rows, std::int64_t row_bytes, std::int64_t done) {
  struct Part {
    cpu::Vector<T, std::min(Bytes, 16)> lanes;
  };
  for (; done + Bytes <= row_bytes; done += Bytes) {
    std::array<Part, Bytes / sizeof(Part)> sums;  // NOLINT(*-member-init)
    std::memcpy(sums.data(), pointer_to(to + done), Bytes);
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::size_t i = 0; i < sums.size(); ++i) {
        Part terms;
        std::memcpy(&terms, pointer_to(from + row * row_bytes + done) + i * sizeof terms, sizeof terms);
        sums[i].lanes += terms.lanes;
      }
    }
    std::memcpy(pointer_to(to + done), sums.data(), Bytes);
  }
  if constexpr (Bytes > sizeof(T)) add_rows<T, Bytes / 2>(to, from, rows, row_bytes, done);
}

// `is_first` says that the results have no value yet.
void reduce_runs(const Reduce& how, std::span<const Run> runs, Address to, Address from, bool is_first) {
  const Run& run = runs[0];
  if (const DType dtype = component(how.ufunc.dtypes[0]);
      runs.size() == 2 && run.is_reduced && how.identity == 0 && is_float(dtype)) {
    (dtype == DType::float32 ? add_rows<float, 128> : add_rows<double, 128>)(to, from, run.extent, run.from_stride,
                                                                             0);
    return;
  }
  if (runs.size() > 1) {
    for (std::int64_t i = 0; i < run.extent; ++i) {
      reduce_runs(how, runs.subspan(1), to + i * run.to_stride, from + i * run.from_stride,
                  is_first && (i == 0 || !run.is_reduced));
    }
    return;
  }
  std::intptr_t count = run.extent;
  if (is_first) {
    const std::int64_t taken = run.is_reduced ? 1 : count;
    copy_row(to, run.to_stride, from, run.from_stride, taken, itemsize(how.ufunc.dtypes[0]));
    from += run.from_stride;
    count -= taken;
    if (count == 0) return;
  }
  std::array addresses{pointer_to<char>(to), pointer_to<char>(from), pointer_to<char>(to)};
  const std::array<std::intptr_t, 3> strides{run.to_stride, run.from_stride, run.to_stride};
  how.ufunc.run(addresses.data(), &count, strides.data(), how.ufunc.data);
}

}  // namespace

template <class T>
bool Libm<T>::run(Frame& frame) const {
  frame.arguments[0] = bits_of(function(as_float<T>(frame.arguments[0]), as_float<T>(frame.arguments[1])));
  return true;
}

template struct Libm<float>;
template struct Libm<double>;

// The `pow` of glibc and of musl is within 0.55 ULP, so it gives a float that is within 0.44 of the true value.
double pow_as_libm(double x, double y) {
  const double square = x * x;
  if (y == 2 && square > 0x1p-900 && square < 0x1p1000) {
    const double ulp = as_float<double>((bits_of(square) - 1) & 0x7ff0000000000000) * 0x1p-52;
    if (std::abs(std::fma(x, x, -square)) < 0.44 * ulp) return square;
  }
  return std::pow(x, y);
}

bool IntegerPower::run(Frame& frame) const {
  std::int64_t base = frame.arguments[0];
  std::int64_t result = 1;
  bool has_overflowed = false;
  for (std::uint64_t exponent = frame.arguments[1]; exponent != 0; exponent >>= 1) {
    if ((exponent & 1) != 0) has_overflowed |= __builtin_mul_overflow(result, base, &result);
    if (exponent > 1) has_overflowed |= __builtin_mul_overflow(base, base, &base);
  }
  frame.arguments[0] = result;
  return wraps || !has_overflowed;
}

bool PythonCall::run(Frame& frame) const { return caller(builtin, types, frame.arguments) == result; }

bool ScalarUfunc::run(Frame& frame) const {
  std::array<char*, 4> addresses{};
  std::array<std::intptr_t, 4> strides{};
  for (std::size_t i = 0; i < addresses.size(); ++i)
    addresses[i] = reinterpret_cast<char*>(&frame.arguments[4 * i]);
  strides[ufunc.dtypes.size() - 1] = itemsize(ufunc.dtypes.back());
  if (ufunc.dtypes.size() == 2) strides[0] = itemsize(ufunc.dtypes[0]);  // as NumPy does, and its loop may tell
  const std::intptr_t count = 1;
  ufunc.run(addresses.data(), &count, strides.data(), ufunc.data);
  return true;
}

bool Dot::run(Frame& frame) const {
  const std::int64_t count = frame.arguments[0];
  if (!frame.spend(100 + count)) return false;
  Address free = frame.arena;
  for (const int i : {1, 3}) {
    if (!copies_reversed || frame.arguments[i + 1] > 0) continue;
    if (count * size > frame.arena_end - free) return frame.too_large();
    copy_row(free, size, frame.arguments[i], frame.arguments[i + 1], count, size);
    frame.arguments[i] = std::exchange(free, free + count * size);
    frame.arguments[i + 1] = size;
  }
  dot(pointer_to(frame.arguments[1]), frame.arguments[2], pointer_to(frame.arguments[3]), frame.arguments[4],
      pointer_to(frame.arguments[5]), count, nullptr);
  return true;
}

bool Product::run(Frame& frame) const {
  std::int64_t* x = frame.arguments.data();
  const double work = static_cast<double>(x[0]) * static_cast<double>(x[1]) * static_cast<double>(x[2]);
  if (!frame.spend(200 + static_cast<std::int64_t>(std::min(work, 0x1p40)))) return false;
  const std::int64_t size = itemsize(matmul.dtypes[0]);
  Address free = frame.arena;
  for (const int i : {0, 1}) {
    const Extents shape(x + i, 2);
    std::int64_t* strides = x + 4 + 3 * i;
    const bool is_dense = (strides[1] == size && strides[0] == size * shape[1]) ||
                          (strides[0] == size && strides[1] == size * shape[0]);
    const bool is_forward_vector = (shape[0] == 1 && strides[1] > 0) || (shape[1] == 1 && strides[0] > 0);
    if (!copies_strided || is_dense || is_forward_vector) continue;
    if (count_of(shape) * size > frame.arena_end - free) return frame.too_large();
    const std::array<std::int64_t, most_axes> dense = dense_strides(shape, size);
    copy_view(shape, {free, dense.data(), size}, {strides[-1], strides, size});
    strides[-1] = std::exchange(free, free + count_of(shape) * size);
    std::copy_n(dense.begin(), 2, strides);
  }
  std::array addresses{pointer_to<char>(x[3]), pointer_to<char>(x[6]), pointer_to<char>(x[9])};
  const std::array<std::intptr_t, 4> counts{1, x[0], x[1], x[2]};
  const std::array<std::intptr_t, 9> strides{0, 0, 0, x[4], x[5], x[7], x[8], x[10], x[11]};
  matmul.run(addresses.data(), counts.data(), strides.data(), matmul.data);
  return true;
}

bool Reduce::run(Frame& frame) const {
  const Extents shape(&frame.arguments[3], rank);
  if (!frame.spend(200 + count_of(shape))) return false;
  const DType dtype = ufunc.dtypes[0];
  const std::int64_t size = itemsize(dtype);
  std::array<Run, most_axes> runs{};
  Run* first = runs.end();
  std::int64_t from_stride = frame.arguments[2];
  std::int64_t to_stride = size;
  for (std::size_t axis = rank; axis-- > 0;) {
    const bool is_reduced = (axes >> axis & 1) != 0;
    if (shape[axis] == 1 && (axis > 0 || first != runs.end())) continue;
    if (first == runs.end() || first->is_reduced != is_reduced)
      *--first = {1, is_reduced, from_stride, is_reduced ? 0 : to_stride};
    first->extent *= shape[axis];
    from_stride *= shape[axis];
    to_stride *= is_reduced ? 1 : shape[axis];
  }
  if (identity) {
    const Element start = *identity == 0 ? Element() : encode(true, dtype, "");
    copy_row(frame.arguments[0], size, cpu::address_of(&start), 0, to_stride / size, size);
  }
  reduce_runs(*this, {first, runs.end()}, frame.arguments[0], frame.arguments[1], !identity);
  return true;
}

bool FindExtreme::run(Frame& frame) const {
  if (!frame.spend(100 + frame.arguments[1])) return false;
  find(pointer_to(frame.arguments[0]), frame.arguments[1], frame.arguments.data(), nullptr);
  return true;
}

bool Select::run(Frame& frame) {
  const std::int64_t* x = frame.arguments.data();
  const std::int64_t size = itemsize(dtype);
  const std::int64_t length = x[2];
  const std::int64_t* strides = x + 6 + rank;
  const Extents shape(x + 7, rank - 1);
  if (!frame.spend(100 + length * (4 + count_of(shape) + (writes ? 2 * sizeof(Saved) : 0)))) return false;
  std::array<Address, most_selected> items;  // NOLINT(*-member-init)
  const std::int64_t count = list_items(x, selector, strides[0], items.data());
  if (count < 0) return false;
  const std::span<const Address> chosen(items.data(), count);
  if (rank == 1 && size <= 8) {
    const auto move = size == 8   ? move_items<8>
                      : size == 4 ? move_items<4>
                      : size == 2 ? move_items<2>
                                  : move_items<1>;
    move(frame, chosen, x[3], writes);
  }
  const std::int64_t one = 1;
  const Extents item_shape = rank > 1 ? shape : Extents(&one, 1);
  const std::array<std::int64_t, most_axes> dense = dense_strides(item_shape, size);
  for (std::int64_t i = 0; i < count && (rank > 1 || size > 8); ++i) {
    const View item{chosen[i], strides + (rank > 1 ? 1 : 0), size};
    const View listed{x[3] + i * x[4], dense.data(), size};
    if (writes && !saver.save(frame, item_shape, item)) return false;
    writes ? copy_view(item_shape, item, listed) : copy_view(item_shape, listed, item);
  }
  frame.arguments[0] = count;
  return true;
}

}  // namespace fusible::detail::loops
