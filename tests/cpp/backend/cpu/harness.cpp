#include "backend/cpu/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <deque>
#include <limits>
#include <random>
#include <span>
#include <typeinfo>

#include "core/layout.h"
#include "core/lock.h"
#include "kernel/printer.h"
#include "kernel/verifier.h"

namespace fusible::detail::cpu {
namespace {

template <class T>
T sample_float(std::mt19937_64& random) {
  using Limits = std::numeric_limits<T>;
  static constexpr auto edges = std::to_array<T>({0, 0.5, 1, 1.5, 2.5, 0x1p-25, 65504, 65520, 0x1p31, 0x1p32,
                                                  0x1p52, 0x1p63, 0x1p64, Limits::denorm_min(), Limits::min(),
                                                  Limits::max(), Limits::infinity(), Limits::quiet_NaN()});
  const T sign = random() % 2 == 0 ? 1 : -1;
  const T edge = sign * edges[random() % edges.size()];
  switch (random() % 4) {
    case 0: return edge;
    case 1: return std::nextafter(edge, T{0});
    case 2: return sign * std::ldexp(static_cast<T>(random()), -60);
    default: return sign * std::ldexp(static_cast<T>(random()), -static_cast<int>(random() % 90));
  }
}

// The bits of one element, in the low bytes.
std::uint64_t sample(DType format, std::mt19937_64& random) {
  if (format == DType::boolean) return random() % 2;
  if (random() % 4 == 0) return random();
  if (format == DType::float32) return std::bit_cast<std::uint32_t>(sample_float<float>(random));
  if (format == DType::float64) return std::bit_cast<std::uint64_t>(sample_float<double>(random));
  const std::uint64_t width = 8 * itemsize(format);
  const auto power = [&] { return std::uint64_t{1} << random() % width; };
  const std::uint64_t nudge = random() % 3 - 1;
  const std::uint64_t high = power();
  switch (random() % 5) {
    case 0: return nudge;
    case 1: return (std::uint64_t{1} << (width - 1)) + nudge;
    case 2: return high + (high >> 24) + nudge;  // near a tie in a conversion to float32
    case 3: return high + (high >> 53) + nudge;  // or to float64
    default: return nudge - power();
  }
}

bool is_nan(DType format, std::uint64_t bits) {
  if (format == DType::float16) return (bits & 0x7fff) > 0x7c00;
  if (format == DType::float32) return std::isnan(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  return format == DType::float64 && std::isnan(std::bit_cast<double>(bits));
}

// The pages of each stream after a run, element by element, with every NaN made the same.
std::vector<std::vector<std::uint64_t>> run(const Program& program, const Body& body, const Trial& trial,
                                            bool at_start) {
  std::mt19937_64 random(trial.columns);
  std::deque<GuardedPages> streams;
  std::vector<Cursor> cursors;
  for (std::int32_t stream = 0; stream < std::ssize(body.streams); ++stream) {
    const std::int64_t size = itemsize(body.streams[stream]);
    const bool is_stored = std::ranges::count(body.stores, stream, &Store::stream) > 0;
    const std::int64_t columns = is_stored && trial.fold ? reduction_lanes : trial.columns;
    const std::int64_t row_length = (trial.repeated[stream] ? 1 : columns) + 1;  // a gap follows each row
    const std::int64_t bytes = (trial.rows * row_length - 1) * size;
    const GuardedPages& pages = streams.emplace_back(bytes);
    std::byte* first = at_start ? pages.begin() : pages.end() - bytes;
    cursors.push_back({address_of(first), row_length * size});
    if (trial.positions[stream]) {
      const auto number = [&] { return static_cast<std::int64_t>(random()) >> (size == 8 ? 20 : 48); };
      cursors.back() = {number(), number(), trial.repeated[stream] ? 0 : number()};
    }
    if (is_stored) continue;
    for (std::int64_t offset = 0; offset < bytes; offset += size) {
      const std::uint64_t bits = sample(body.streams[stream], random);
      std::memcpy(first + offset, &bits, size);
    }
  }
  const GuardedPages scratch(program.scratch_bytes());
  program.run({cursors.data(),
               trial.parameters.data(),
               trial.rows,
               trial.columns,
               {trial.streaming ? 1 : 0},
               at_start ? scratch.begin() : scratch.end() - round_up(program.scratch_bytes(), 64)});
  finish_streaming();

  std::vector<std::vector<std::uint64_t>> contents;
  for (const GuardedPages& pages : streams) {
    const DType format = body.streams[contents.size()];
    const std::int64_t size = itemsize(format);
    std::vector<std::uint64_t>& elements = contents.emplace_back((pages.end() - pages.begin()) / size);
    const std::byte* source = pages.begin();
    for (std::uint64_t& bits : elements) {
      std::memcpy(&bits, std::exchange(source, source + size), size);
      if (is_nan(format, bits)) bits = ~std::uint64_t{0};
    }
  }
  return contents;
}

}  // namespace

GuardedPages::GuardedPages(std::int64_t bytes)
    : page_(sysconf(_SC_PAGESIZE)),
      size_(round_up(bytes + 1, page_)),
      mapping_(mmap(nullptr, size_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
  if (mapping_ == MAP_FAILED || mprotect(begin(), size_, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  std::memset(begin(), 0x5a, size_);
}

GuardedPages::~GuardedPages() { munmap(mapping_, size_ + 2 * page_); }

std::vector<Isa> available_isas() {
  std::vector isas{Isa::portable, Isa::avx2, Isa::avx512, Isa::neon};
  std::erase_if(isas, [](Isa isa) { return !is_available(isa); });
  return isas;
}

std::vector<Isa> generating_isas() {
  std::vector<Isa> isas = available_isas();
  std::erase(isas, Isa::portable);
  return isas;
}

::testing::AssertionResult agree(const Body& body, Isa isa, const Trial& trial) {
  verify(body);
  Trial full = trial;
  full.repeated.resize(body.streams.size());
  full.positions.resize(body.streams.size());
  std::vector<Walk> walks(body.streams.size());
  for (std::size_t i = 0; i < walks.size(); ++i) walks[i] = {full.repeated[i], full.positions[i]};
  for (const Store& store : body.stores) {
    if (trial.fold) walks[store.stream] = {.folds = true, .reduction = *trial.fold};
  }
  const EngineLock lock;
  const std::shared_ptr<const Program> generated = get_program(body, walks, isa);
  const std::shared_ptr<const Program> portable = get_program(body, walks, Isa::portable);
  const Program& candidate = *generated;
  const Program& reference = *portable;
  if (typeid(candidate) == typeid(reference)) return ::testing::AssertionFailure() << "no code is generated";

  for (const bool at_start : {false, true}) {
    const auto got = run(candidate, body, full, at_start);
    const auto expected = run(reference, body, full, at_start);
    for (std::size_t stream = 0; stream < got.size(); ++stream) {
      const auto [ours, theirs] = std::ranges::mismatch(got[stream], expected[stream]);
      if (ours == got[stream].end()) continue;
      ::testing::Message message;
      message << "with " << trial.rows << " x " << trial.columns << " elements, s" << stream << " has " << std::hex
              << *ours << ", not " << *theirs << ", in\n";
      return ::testing::AssertionFailure() << message << print(body);
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace fusible::detail::cpu
