// Memory on the devices, and copies. Work runs in order, so a block can be used again as soon as its last reader is
// queued.
#include "backend/gpu/opencl/memory.h"

#include <list>
#include <map>

#include "backend/gpu/opencl/queue.h"
#include "core/block_cache.h"
#include "core/counters.h"
#include "core/fail.h"
#include "core/lock.h"

namespace fusible::detail::opencl {
namespace {

// An address is this mark, the number of a block, and a range in the middle of which the block starts.
constexpr std::uint64_t mark = std::uint64_t{1} << 62;
constexpr int range_bits = 40;
constexpr std::int64_t half_range = std::int64_t{1} << (range_bits - 1);
constexpr std::size_t most_blocks = mark >> range_bits;

constexpr std::int64_t spare_bytes = 64 << 20;       // a pool holds this much more than arrays have ever needed
constexpr std::int64_t most_unfinished = 256 << 20;  // of released blocks, which queued work may still keep alive

struct Block {
  Owned<cl_mem> memory;
  std::int64_t bytes = 0;
  Device device = {};
};

struct Blocks {
  std::vector<Block> all;
  std::vector<std::size_t> unused;  // numbers
};

Blocks& blocks() {
  static auto* table = new Blocks;  // never destroyed: arrays may be dropped during exit
  return *table;
}

std::byte* start_of(std::size_t number) {
  return std::bit_cast<std::byte*>(mark + (number << range_bits) + half_range);
}
std::size_t number_at(std::uint64_t address) { return (address - mark) >> range_bits; }
Spot spot_of(const void* address) { return spot_at(std::bit_cast<std::uint64_t>(address)); }

class Pool final : public DeviceMemory {
 public:
  using DeviceMemory::DeviceMemory;

  std::byte* take(std::int64_t wanted) override {
    const std::int64_t largest = std::min(card(device).largest_block, half_range);
    if (wanted > largest) return nullptr;
    const std::int64_t bytes = std::min(BlockCache::size_class(wanted), largest);
    if (used_ + bytes > card(device).memory_bytes) return nullptr;
    std::optional<std::size_t> number = reuse(bytes);
    if (!number) {
      const std::int64_t room = std::min(std::max(peak_, used_ + bytes) + spare_bytes, card(device).memory_bytes);
      trim(room - used_ - bytes, most_unfinished);
      number = create(bytes);
    }
    if (!number) {
      trim(0, -1);
      number = create(bytes);
    }
    if (!number) return nullptr;
    used_ += bytes;
    peak_ = std::max(peak_, used_);
    return start_of(*number);
  }

  void give(std::byte* block, std::int64_t /*bytes*/) noexcept override {
    const std::size_t number = number_at(std::bit_cast<std::uint64_t>(block));
    const std::int64_t bytes = blocks().all[number].bytes;
    used_ -= bytes;
    cached += bytes;
    by_size_.emplace(bytes, by_age_.insert(by_age_.end(), number));
  }

  // All that is borrowed is a view of one of Fusible's own blocks.
  void drop(std::shared_ptr<void> owner) noexcept override { EngineLock::drop_later(std::move(owner)); }

  std::int64_t cached = 0;

 private:
  using Sizes = std::multimap<std::int64_t, std::list<std::size_t>::iterator>;

  std::size_t remove(Sizes::iterator entry) {
    const std::size_t number = *entry->second;
    cached -= entry->first;
    by_age_.erase(entry->second);
    by_size_.erase(entry);
    return number;
  }

  std::optional<std::size_t> reuse(std::int64_t bytes) {
    const auto [first, end] = by_size_.equal_range(bytes);
    return first != end ? std::optional(remove(std::prev(end))) : std::nullopt;
  }

  // The oldest of all is the first of its size.
  void trim(std::int64_t kept, std::int64_t unfinished) {
    while (cached > kept) {
      const std::size_t number = remove(by_size_.lower_bound(blocks().all[by_age_.front()].bytes));
      unfinished_ += std::exchange(blocks().all[number], {}).bytes;
      blocks().unused.push_back(number);
    }
    if (unfinished_ <= unfinished) return;
    Queue::of(device).wait();
    unfinished_ = 0;
  }

  // Most drivers take the memory only when a command first needs it.
  std::optional<std::size_t> create(std::int64_t bytes) {
    const Queue& queue = Queue::of(device);
    Blocks& table = blocks();
    if (table.unused.empty() && table.all.size() == most_blocks) return std::nullopt;
    cl_int status = CL_SUCCESS;
    cl_mem memory = api().clCreateBuffer(queue.context, CL_MEM_READ_WRITE, bytes, nullptr, &status);
    Block block{Owned<cl_mem>(memory), bytes, device};
    if (status == CL_SUCCESS) {
      status = api().clEnqueueMigrateMemObjects(queue.commands, 1, &memory, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED,
                                                0, nullptr, nullptr);
    }
    if (is_out_of_memory(status) || status == CL_OUT_OF_RESOURCES) return std::nullopt;
    check(status, "allocating memory");
    if (table.unused.empty()) {
      table.unused.push_back(table.all.size());
      table.all.emplace_back();
    }
    const std::size_t number = table.unused.back();
    table.unused.pop_back();
    table.all[number] = std::move(block);
    return number;
  }

  std::list<std::size_t> by_age_;  // the blocks that no array uses
  Sizes by_size_;
  std::int64_t used_ = 0;
  std::int64_t peak_ = 0;
  std::int64_t unfinished_ = 0;
};

std::map<int, Pool>& pools() {
  static auto* all = new std::map<int, Pool>;  // never destroyed: arrays may be dropped during exit
  return *all;
}

}  // namespace

Spot spot_at(std::uint64_t address) {
  const std::size_t number = number_at(address);
  if (number >= blocks().all.size() || blocks().all[number].memory == nullptr)
    fail<ValueError>("no OpenCL device has memory at the address {:#x}", address);
  const Block& block = blocks().all[number];
  return {block.memory.get(), static_cast<std::int64_t>(address - std::bit_cast<std::uint64_t>(start_of(number))),
          block.bytes};
}

DeviceMemory* OpenCl::memory(Device device) { return &pools().try_emplace(number(device), device).first->second; }

std::int64_t OpenCl::cached_bytes() {
  std::int64_t total = 0;
  for (const auto& [number, pool] : pools()) total += pool.cached;
  return total;
}

// DLPack has no way to order another queue after this one.
std::pair<void*, std::int64_t> OpenCl::handle_of(Device device, void* address) {
  const Spot spot = spot_of(address);
  Queue::of(device).wait();
  return {spot.memory, spot.offset};
}

void* OpenCl::address_of(Device device, void* handle) {
  const std::vector<Block>& all = blocks().all;
  const auto found = std::ranges::find_if(
      all, [&](const Block& block) { return block.memory.get() == handle && block.device == device; });
  return found != all.end() ? start_of(found - all.begin()) : nullptr;
}

void OpenCl::copy(Device to_device, std::byte* to, Device from_device, const std::byte* from, std::int64_t bytes) {
  cl_command_queue commands = Queue::of(is_host(to_device) ? from_device : to_device).commands;
  const Spot target = is_host(to_device) ? Spot{} : spot_of(to);
  const Spot source = is_host(from_device) ? Spot{} : spot_of(from);
  if (!is_host(to_device) && !is_host(from_device)) {
    return check(api().clEnqueueCopyBuffer(commands, source.memory, target.memory, source.offset, target.offset,
                                           bytes, 0, nullptr, nullptr),
                 "copying on a device");
  }
  EngineLock::release_host();
  (is_host(from_device) ? counters().host_to_device_copies : counters().device_to_host_copies) += 1;
  if (is_host(from_device)) {
    return check(api().clEnqueueWriteBuffer(commands, target.memory, CL_TRUE, target.offset, bytes, from, 0,
                                            nullptr, nullptr),
                 "copying to a device");
  }
  counters().synchronizations += 1;
  check(api().clEnqueueReadBuffer(commands, source.memory, CL_TRUE, source.offset, bytes, to, 0, nullptr, nullptr),
        "running kernels or copying from a device");
}

}  // namespace fusible::detail::opencl
