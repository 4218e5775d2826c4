// The portable evaluator: each primitive is a plain loop over a short run of columns. It is the fallback where code
// cannot be generated, and the reference that generated code is tested against.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "backend/cpu/loops/gather.h"
#include "backend/cpu/math/routines.h"
#include "core/fail.h"
#include "core/half.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::int64_t run_length = 128;
constexpr std::int64_t slot_bytes = run_length * 8;
constexpr std::int64_t call_slots = 4;  // the first slots hold a call's arguments

// Booleans are held as u32, with the value 0 or 1.
using Flag = std::uint32_t;

template <class Function>
void with_type(Type type, Function function) {
  switch (type) {
    case Type::i32: return function(std::int32_t{});
    case Type::boolean:
    case Type::u32: return function(std::uint32_t{});
    case Type::i64: return function(std::int64_t{});
    case Type::u64: return function(std::uint64_t{});
    case Type::f32: return function(float{});
    case Type::f64: return function(double{});
  }
}

template <class Result, class... Args>
struct Loop {
  template <class Function>
  static void run(std::int64_t count, void* result, const std::array<const void*, 4>& args, Function function) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      for (std::int64_t i = 0; i < count; ++i) {
        static_cast<Result*>(result)[i] = static_cast<Result>(function(static_cast<const Args*>(args[I])[i]...));
      }
    }(std::index_sequence_for<Args...>{});
  }
};

struct Operands {
  std::int64_t count;
  void* result;
  std::array<const void*, 4> args;

  template <class Result, class... Args, class Function>
  void each(Function function) const {
    Loop<Result, Args...>::run(count, result, args, function);
  }
};

template <std::floating_point T>
void arithmetic(Prim prim, const Operands& o) {
  switch (prim) {
    case Prim::add: return o.each<T, T, T>(std::plus{});
    case Prim::sub: return o.each<T, T, T>(std::minus{});
    case Prim::mul: return o.each<T, T, T>(std::multiplies{});
    case Prim::div: return o.each<T, T, T>(std::divides{});
    case Prim::fma: return o.each<T, T, T, T>([](T a, T b, T c) { return std::fma(a, b, c); });
    case Prim::sqrt: return o.each<T, T>([](T a) { return std::sqrt(a); });
    case Prim::floor: return o.each<T, T>([](T a) { return std::floor(a); });
    case Prim::ceil: return o.each<T, T>([](T a) { return std::ceil(a); });
    case Prim::trunc: return o.each<T, T>([](T a) { return std::trunc(a); });
    case Prim::rint: return o.each<T, T>([](T a) { return std::rint(a); });
    case Prim::round_half: return o.each<T, T>([](T a) { return from_half(to_half(a)); });
    default: internal_error("not a float primitive");
  }
}

template <std::integral T>
void arithmetic(Prim prim, const Operands& o) {
  using U = std::make_unsigned_t<T>;
  switch (prim) {
    case Prim::add: return o.each<U, U, U>(std::plus{});
    case Prim::sub: return o.each<U, U, U>(std::minus{});
    case Prim::mul: return o.each<U, U, U>(std::multiplies{});
    case Prim::div: return o.each<U, U, U>(std::divides{});
    case Prim::mul_high:
      return o.each<U, U, U>([](U a, U b) { return static_cast<__uint128_t>(a) * b >> 8 * sizeof(U); });
    case Prim::mul_halves: return o.each<U, U, U>([](U a, U b) { return (a & 0xffffffff) * (b & 0xffffffff); });
    case Prim::bit_and: return o.each<U, U, U>(std::bit_and{});
    case Prim::bit_or: return o.each<U, U, U>(std::bit_or{});
    case Prim::bit_xor: return o.each<U, U, U>(std::bit_xor{});
    case Prim::shl: return o.each<U, U, U>([](U a, U b) { return a << b; });
    case Prim::shr: return o.each<T, T, T>([](T a, T b) { return a >> b; });
    default: internal_error("not an integer primitive");
  }
}

// T is the type of the operands, apart from the condition of a select.
template <class T>
void evaluate(const Instr& instr, const Operands& o) {
  switch (instr.prim) {
    case Prim::min: return o.each<T, T, T>([](T a, T b) { return a < b ? a : b; });
    case Prim::max: return o.each<T, T, T>([](T a, T b) { return a > b ? a : b; });
    case Prim::eq: return o.each<Flag, T, T>(std::equal_to{});
    case Prim::ne: return o.each<Flag, T, T>(std::not_equal_to{});
    case Prim::lt: return o.each<Flag, T, T>(std::less{});
    case Prim::le: return o.each<Flag, T, T>(std::less_equal{});
    case Prim::select:
      return o.each<T, Flag, T, T>([](Flag condition, T a, T b) { return condition != 0 ? a : b; });
    case Prim::convert: return with_type(instr.type, [&]<class To>(To) { o.each<To, T>(std::identity{}); });
    default: return arithmetic<T>(instr.prim, o);
  }
}

void widen(DType format, const Operands& o) {
  switch (format) {
    case DType::boolean: return o.each<Flag, std::uint8_t>([](std::uint8_t byte) { return byte != 0; });
    case DType::int8: return o.each<std::int32_t, std::int8_t>(std::identity{});
    case DType::int16: return o.each<std::int32_t, std::int16_t>(std::identity{});
    case DType::uint8: return o.each<std::uint32_t, std::uint8_t>(std::identity{});
    case DType::uint16: return o.each<std::uint32_t, std::uint16_t>(std::identity{});
    case DType::float16: return o.each<float, std::uint16_t>(from_half);
    default: std::memcpy(o.result, o.args[0], o.count * itemsize(format));
  }
}

void shorten(DType format, const Operands& o) {
  if (format == DType::float16) return o.each<std::uint16_t, float>([](float value) { return to_half(value); });
  if (itemsize(format) == 1) return o.each<std::uint8_t, std::uint32_t>(std::identity{});
  if (itemsize(format) == 2) return o.each<std::uint16_t, std::uint32_t>(std::identity{});
  std::memcpy(o.result, o.args[0], o.count * itemsize(format));
}

// Fills a slot from the bits of one value, which may lie in that slot.
void fill(std::byte* slot, std::int64_t count, Type type, const void* bits) {
  with_type(type, [&]<class T>(T value) {
    std::memcpy(&value, bits, sizeof value);
    std::fill_n(reinterpret_cast<T*>(slot), count, value);
  });
}

void count_from(std::int64_t first, std::int64_t step, Type type, const Operands& o) {
  with_type(type, [&]<class T>(T) {
    for (std::int64_t i = 0; i < o.count; ++i) static_cast<T*>(o.result)[i] = static_cast<T>(first + i * step);
  });
}

// The result holds the lanes. A NaN on either side wins.
template <class T>
void fold(Reduction reduction, const Operands& o) {
  static_assert(run_length % reduction_lanes == 0);
  for (std::int64_t first = 0; first < o.count; first += reduction_lanes) {
    const Operands step{
        std::min(reduction_lanes, o.count - first), o.result, {o.result, static_cast<const T*>(o.args[0]) + first}};
    if (reduction == Reduction::sum) {
      arithmetic<T>(Prim::add, step);
    } else if (reduction == Reduction::min) {
      step.each<T, T, T>([](T total, T x) { return x < total || std::isnan(x) ? x : total; });
    } else {
      step.each<T, T, T>([](T total, T x) { return x > total || std::isnan(x) ? x : total; });
    }
  }
}

class PortableProgram final : public Program {
 public:
  PortableProgram(Body body, std::vector<Walk> walks) : body_(std::move(body)), walks_(std::move(walks)) {
    for (const Instr& instr : body_.instrs) {
      const bool calls = instr.prim == Prim::call;
      routines_.push_back(calls ? find_routine(body_, instr, Isa::portable) : Routine{});
    }
    assign_slots();
  }

  std::int64_t scratch_bytes() const override { return slot_count_ * slot_bytes; }

  void run(const Tile& tile) const override {
    for (std::int64_t row = 0; row < tile.rows; ++row) {
      for (std::int64_t column = 0; column < tile.columns; column += run_length) {
        run_columns(tile, row, column, std::min(run_length, tile.columns - column));
      }
    }
  }

 private:
  // A slot is reused after its value's last use. A call takes two in a row, which it keeps, for its results.
  void assign_slots() {
    std::vector<std::size_t> last_use(body_.instrs.size());
    for (std::size_t id = 0; id < last_use.size(); ++id) {
      for (const ValueId arg : body_.instrs[id].args) {
        if (arg != no_value) last_use[arg] = id;
      }
    }
    for (const Store& store : body_.stores) last_use[store.value] = last_use.size();
    std::vector<std::int64_t> free;
    for (std::size_t id = 0; id < last_use.size(); ++id) {
      const Instr& instr = body_.instrs[id];
      if (instr.prim == Prim::call || free.empty()) {
        slots_.push_back(std::exchange(slot_count_, slot_count_ + (instr.prim == Prim::call ? 2 : 1)));
      } else {
        slots_.push_back(free.back());
        free.pop_back();
      }
      for (const ValueId arg : instr.args) {
        if (arg != no_value && last_use[arg] == id) {
          free.push_back(slots_[arg]);
          last_use[arg] = 0;
        }
      }
    }
  }

  std::int64_t step(std::size_t stream) const {
    if (walks_[stream].spacing != 0) return walks_[stream].spacing;
    return itemsize(body_.streams[stream]) * (walks_[stream].part != 0 ? 2 : 1);
  }

  void run_columns(const Tile& tile, std::int64_t row, std::int64_t column, std::int64_t count) const {
    const auto slot = [&](ValueId id) { return id == no_value ? nullptr : tile.scratch + slots_[id] * slot_bytes; };
    const auto element = [&](std::size_t stream) {
      const Cursor& cursor = tile.cursors[stream];
      const std::int64_t along = walks_[stream].repeated || walks_[stream].folds ? 0 : column * step(stream);
      return pointer_to(cursor.address + row * cursor.row_stride + along);
    };
    for (ValueId id = 0; id < std::ssize(body_.instrs); ++id) {
      const Instr& instr = body_.instrs[id];
      const Operands o{
          count, slot(id), {slot(instr.args[0]), slot(instr.args[1]), slot(instr.args[2]), slot(instr.args[3])}};
      const std::int64_t bytes = count * bit_width(instr.type) / 8;
      switch (instr.prim) {
        case Prim::constant: fill(slot(id), count, instr.type, &instr.immediate); break;
        case Prim::parameter: fill(slot(id), count, instr.type, &tile.parameters[instr.immediate]); break;
        case Prim::load:
          if (const Walk& walk = walks_[instr.immediate]; walk.position) {
            const Cursor& cursor = tile.cursors[instr.immediate];
            count_from(cursor.address + row * cursor.row_stride + column * cursor.step, cursor.step, instr.type, o);
          } else if (walk.part != 0) {
            const std::int64_t size = bit_width(instr.type) / 8;
            copy_elements({address_of(slot(id)), 0, size}, {address_of(element(instr.immediate)), 0, 2 * size}, 1,
                          count, size);
          } else if (walk.spacing != 0) {
            const std::int64_t size = itemsize(body_.streams[instr.immediate]);
            copy_elements({address_of(tile.scratch), 0, size},
                          {address_of(element(instr.immediate)), 0, walk.spacing}, 1, count, size);
            widen(body_.streams[instr.immediate], {count, slot(id), {tile.scratch}});
          } else {
            widen(body_.streams[instr.immediate],
                  {walk.repeated ? 1 : count, slot(id), {element(instr.immediate)}});
            if (walk.repeated) fill(slot(id), count, instr.type, slot(id));
          }
          break;
        case Prim::gather: {
          const DType format = body_.streams[instr.immediate];
          const std::int64_t size = itemsize(format);
          const Cursor& table = tile.cursors[instr.immediate];
          for (std::int64_t i = 0; i < count; ++i) {
            const std::int64_t index = static_cast<const std::int64_t*>(o.args[0])[i];
            std::memcpy(tile.scratch + i * size, pointer_to(table.address + index * size), size);
          }
          widen(format, {count, slot(id), {tile.scratch}});
          break;
        }
        case Prim::bitcast: std::memcpy(slot(id), o.args[0], bytes); break;
        case Prim::second: std::memcpy(slot(id), slot(instr.args[0]) + bytes, bytes); break;
        case Prim::call:
          for (std::size_t i = 0; i < o.args.size() && o.args[i] != nullptr; ++i) {
            std::memcpy(tile.scratch + i * bytes, o.args[i], bytes);
          }
          routines_[id].run(&routines_[id], tile.scratch, count);
          std::memcpy(slot(id), tile.scratch, 2 * bytes);
          break;
        default:
          const Type operand = body_.instrs[instr.args[instr.prim == Prim::select ? 1 : 0]].type;
          with_type(operand, [&]<class T>(T) { evaluate<T>(instr, o); });
      }
    }
    for (const Store& store : body_.stores) {
      const std::int64_t size = itemsize(body_.streams[store.stream]);
      if (const Walk& walk = walks_[store.stream]; walk.folds) {
        const Type type = body_.instrs[store.value].type;
        const std::uint64_t identity = identity_bits(walk.reduction, body_.streams[store.stream]);
        if (column == 0) fill(element(store.stream), reduction_lanes, type, &identity);
        with_type(type, [&]<class T>(T) {
          fold<T>(walk.reduction, {count, element(store.stream), {slot(store.value)}});
        });
      } else if (walk.part == 0) {
        shorten(body_.streams[store.stream], {count, element(store.stream), {slot(store.value)}});
      } else {
        copy_elements({address_of(element(store.stream)), 0, 2 * size}, {address_of(slot(store.value)), 0, size}, 1,
                      count, size);
      }
    }
  }

  Body body_;
  std::vector<Walk> walks_;
  std::vector<Routine> routines_;
  std::vector<std::int64_t> slots_;
  std::int64_t slot_count_ = call_slots;
};

}  // namespace

std::unique_ptr<Program> make_portable(const Body& body, const std::vector<Walk>& walks) {
  return std::make_unique<PortableProgram>(body, walks);
}

}  // namespace fusible::detail::cpu
