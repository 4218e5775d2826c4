#include "backend/cpu/sweep/traffic.h"

#include <fstream>

namespace fusible::detail::cpu {
namespace {

constexpr double bytes_per_cycle = 24;  // that one core moves through its outer caches
constexpr std::int64_t columns_ahead = 512;

// sysconf would add up all of a socket's caches, though a core can use only one.
std::int64_t size_of_cache(int level, std::int64_t usual) {
  std::int64_t kibibytes = 0;
  std::ifstream("/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(level) + "/size") >> kibibytes;
  return kibibytes > 0 ? std::clamp(kibibytes << 10, usual / 8, 2 * usual) : usual;
}

// The size of the last-level cache.
std::int64_t cache_bytes() {
  static const std::int64_t bytes = size_of_cache(3, 32 << 20);
  return bytes;
}

// How many distinct elements an access touches, at most.
std::int64_t elements_of(const Pass& pass, const Access& access) {
  std::int64_t elements = 1;
  for (std::size_t axis = 0; axis < pass.extents.size(); ++axis)
    elements *= access.strides[axis] != 0 ? pass.extents[axis] : 1;
  return elements;
}

// A double, since many views of one array can add up to more than an integer holds.
double bytes_moved(const Pass& pass, bool written) {
  double bytes = 0;
  for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) {
    const Access& access = pass.accesses[stream];
    if (access.written == written && access.place.kind == Place::Kind::buffer)
      bytes +=
          static_cast<double>(elements_of(pass, access)) * static_cast<double>(itemsize(pass.body.streams[stream]));
  }
  return bytes;
}

// Results that nothing here reads again skip the cache, if they would only push the inputs out of it.
bool should_stream(const Kernel& kernel, std::size_t index) {
  const Pass& pass = kernel.passes[index];
  if (bytes_moved(pass, true) < 0.375 * static_cast<double>(cache_bytes())) return false;
  for (const Access& access : pass.accesses) {
    const auto reads_it = [&](const Access& read) { return !read.written && read.place == access.place; };
    for (const Pass& other : std::span(kernel.passes).subspan(index)) {
      if (access.written && std::ranges::any_of(other.accesses, reads_it)) return false;
    }
  }
  return true;
}

bool is_input(const Access& access) { return !access.written && access.place.kind == Place::Kind::buffer; }

// Whether what lies a little past an element of an input will mostly be wanted too.
bool reads_onward(const Pass& pass) {
  return std::ranges::all_of(pass.accesses, [&](const Access& access) {
    if (!is_input(access)) return true;
    if (access.strides.back() == 1 && pass.extents.back() >= 4 * columns_ahead) return true;
    const Span span = span_of({pass.extents, access.strides, 0});
    return (span.last - span.first) / 2 <= elements_of(pass, access);
  });
}

// A blocked kernel fetches the next block during its slowest pass, while the memory system would be idle.
std::int64_t choose_ahead(const Kernel& kernel, std::size_t index, std::int64_t block) {
  const Pass& pass = kernel.passes[index];
  if (bytes_moved(pass, false) < 0.25 * static_cast<double>(cache_bytes()) || !reads_onward(pass)) return 0;
  if (block == kernel.rows) return columns_ahead;
  const auto slowness = [](const Pass& other) {
    return static_cast<double>(cost(other.body)) * static_cast<double>(count(other.extents));
  };
  if (&*std::ranges::max_element(kernel.passes, {}, slowness) != &pass) return 0;
  std::int64_t stride = 0;
  for (const Access& access : pass.accesses) stride = std::max(stride, is_input(access) ? access.strides[0] : 0);
  return stride * (pass.extents[0] / kernel.rows) * block;
}

}  // namespace

double moving_cycles(const Pass& pass) {
  return (bytes_moved(pass, false) + bytes_moved(pass, true)) / bytes_per_cycle;
}

CacheShare cache_share(int threads) {
  static const std::int64_t own = size_of_cache(2, 1 << 20);
  return {own / 2, std::max(own, cache_bytes() / (2 * std::max(threads, 2)))};
}

Traffic choose_traffic(const Kernel& kernel, std::size_t index, std::int64_t block) {
  return {should_stream(kernel, index) ? 1 : 0, choose_ahead(kernel, index, block)};
}

}  // namespace fusible::detail::cpu
