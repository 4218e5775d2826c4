#include "backend/cpu/library/fourier.h"

#include "backend/cpu/library/roots.h"
#include "backend/cpu/loops/loops.h"
#include "backend/cpu/threads.h"
#include "core/bounded_cache.h"
#include "core/float_mode.h"

namespace fusible::detail::cpu {
namespace {

using Kind = Transforms::Kind;

constexpr std::int64_t widest_vector = 64;
constexpr std::size_t cached_tables = 24;

// Its factors up to the largest radix, and what is left.
std::pair<std::vector<int>, std::int64_t> factored(std::int64_t length) {
  std::vector<int> radices;
  const auto take = [&](int radix) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  };
  for (const int radix : {8, 4, 2}) take(radix);
  if (radices.size() > 1 && radices.back() == 2) std::fill(radices.end() - 2, radices.end(), 4);
  for (int radix = 3; radix <= largest_radix && length > 1; radix += 2) take(radix);
  return {radices, length};
}

template <class Table, class Make>
std::shared_ptr<const Table> cached(std::int64_t length, Make make) {
  static auto* cache =
      new BoundedCache<const Table>(cached_tables * 512);  // never destroyed: it is used during exit
  return cache->get({reinterpret_cast<const char*>(&length), sizeof length},
                    [&] { return std::make_shared<const Table>(make()); });
}

std::shared_ptr<const Roots> roots_for(std::int64_t length) {
  return cached<Roots>(length, [&] {
    Roots roots{factored(length).first, {}};
    for (std::int64_t k = 0; k < length; ++k) roots.powers.push_back(root(k, length));
    return roots;
  });
}

std::shared_ptr<const Twiddles> twiddles_for(std::int64_t length, std::int64_t terms) {
  return cached<Twiddles>(length, [&] {
    Twiddles twiddles;
    for (std::int64_t k = 0; k < length; k += Twiddles::fine_count) twiddles.coarse.push_back(root(k, length));
    for (std::int64_t k = 0; k < Twiddles::fine_count; ++k) twiddles.fine.push_back(root(k % length, length));
    twiddles.across.resize(2 * Twiddles::lanes * terms);
    for (std::int64_t k = 0; k < terms; ++k) {
      for (std::int64_t lane = 0; lane < Twiddles::lanes; ++lane) {
        const std::complex<double> power = root(k * lane % length, length);
        twiddles.across[2 * k * Twiddles::lanes + lane] = power.real();
        twiddles.across[(2 * k + 1) * Twiddles::lanes + lane] = power.imag();
      }
    }
    return twiddles;
  });
}

// The divisor that is nearest to the square root from below.
std::int64_t middle_divisor(std::int64_t length) {
  auto divisor = static_cast<std::int64_t>(std::sqrt(static_cast<double>(length)));
  while (length % divisor != 0) divisor -= 1;
  return divisor;
}

}  // namespace

bool is_smooth(std::int64_t length) { return factored(length).second == 1; }

std::int64_t next_quick_length(std::int64_t length) {
  auto best = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(length)));
  for (std::int64_t fives = 1; fives < best; fives *= 5) {
    for (std::int64_t odd = fives; odd < best; odd *= 3) {
      const auto twos = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(ceil_div(length, odd))));
      best = std::min(best, odd * twos);
    }
  }
  return best;
}

FourierPlan::FourierPlan(const Transforms& transforms, Isa isa) : transforms_(transforms), isa_(isa) {
  const StandardFloatMode mode;
  const std::int64_t length = transforms.complex_length();
  if (length <= longest_direct(transforms.inner == 1)) {
    first_ = roots_for(length);
    if (length != transforms.length) second_ = roots_for(transforms.length);
    return;
  }
  const std::int64_t terms = middle_divisor(length);
  first_ = roots_for(terms);
  second_ = roots_for(length / terms);
  twiddles_ = twiddles_for(length, terms);
}

double FourierPlan::cycles() const {
  const auto length = static_cast<double>(transforms_.complex_length());
  return static_cast<double>(transforms_.outer * transforms_.inner) * length * (2 + std::log2(length) / 2);
}

std::int64_t FourierPlan::scratch_bytes() const {
  return 4 * widest_vector * (std::ssize((twiddles_ ? second_ : first_)->powers) + 1);
}

// A long row is a matrix. The transforms of its columns become the rows of the result, whose columns are then
// transformed where they lie.
std::vector<FourierSweep> FourierPlan::sweeps(Address from, Address to) const {
  const auto [kind, inverse, precision, outer, length, inner, scale] = transforms_;
  const std::int64_t pair = 2 * itemsize(precision);
  if (twiddles_) {
    const std::int64_t rows = std::ssize(first_->powers);
    const std::int64_t columns = length / rows;
    const FourierSweep::Side result{to, rows * pair, pair, length * pair};
    return {{kind,
             inverse,
             rows,
             columns,
             1,
             {from, columns * pair, pair, length * pair},
             {to, pair, rows * pair, length * pair},
             first_.get(),
             nullptr,
             twiddles_.get(),
             isa_},
            {kind, inverse, columns, rows, scale, result, result, second_.get(), nullptr, nullptr, isa_}};
  }
  const auto side = [&, &all = transforms_](Address address, bool is_real) -> FourierSweep::Side {
    const std::int64_t size = is_real ? pair / 2 : pair;
    const std::int64_t terms = is_real || all.kind == Kind::complex ? all.length : all.length / 2 + 1;
    if (all.inner == 1) return {address, size, terms * size, 0};
    return {address, all.inner * size, size, terms * all.inner * size};
  };
  return {{kind, inverse, length, inner == 1 ? outer : inner, scale, side(from, kind == Kind::from_real),
           side(to, kind == Kind::to_real), first_.get(), second_.get(), nullptr, isa_}};
}

void FourierPlan::run(const std::byte* from, std::byte* to) const {
  const StandardFloatMode mode;
  const FourierLoop& loop = loops_for(isa_).fourier[transforms_.precision == DType::float64 ? 1 : 0];
  const std::vector<FourierSweep> all = sweeps(address_of(from), address_of(to));
  const std::int64_t outer = transforms_.inner == 1 && !twiddles_ ? 1 : transforms_.outer;
  const auto share = [&](std::int64_t count, const auto& task) {
    cycles() < 2 * parallel_threshold ? task(0, 0, count) : parallel_for(count, task);
  };
  if (twiddles_ && outer >= std::int64_t{4} * worker_count()) {
    return share(outer, [&](int worker, std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row) {
        for (const FourierSweep& sweep : all) {
          const std::int64_t tasks = ceil_div(sweep.lanes, loop.width);
          loop.run(sweep, row * tasks, (row + 1) * tasks, worker_scratch(worker));
        }
      }
    });
  }
  for (const FourierSweep& sweep : all) {
    share(outer * ceil_div(sweep.lanes, loop.width), [&](int worker, std::int64_t begin, std::int64_t end) {
      loop.run(sweep, begin, end, worker_scratch(worker));
    });
  }
}

}  // namespace fusible::detail::cpu
