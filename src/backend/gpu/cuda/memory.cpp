// Memory on the GPUs, copies and waits. All work is on one stream, so a block can be freed as soon as its last
// reader is queued.
#include <deque>

#include "backend/gpu/cuda/driver.h"
#include "backend/gpu/cuda/gpu.h"
#include "core/counters.h"
#include "core/lock.h"

namespace fusible::detail::cuda {
namespace {

struct DestroyEvent {
  void operator()(Opaque event) const {
    if (!is_forked()) driver().destroy_event(event);
  }
};
using Event = std::unique_ptr<void, DestroyEvent>;

// An event that happens when the work that is queued on a stream now has ended.
Event mark(Opaque stream = default_stream) {
  Opaque handle = nullptr;
  check(driver().create_event(&handle, event_without_timing), "making an event");
  Event event(handle);
  check(driver().record_event(handle, stream), "recording an event");
  return event;
}

class Pool final : public DeviceMemory {
 public:
  explicit Pool(Device gpu) : DeviceMemory(gpu) {
    if (!card(device).has_pools) return;
    const Current current(device);
    const PoolProperties properties{.device = card(device).handle};
    check(driver().create_pool(&pool_, &properties), "making a memory pool");
    // By default a pool gives back all its free memory at every wait.
    std::uint64_t keep = std::numeric_limits<std::uint64_t>::max();
    check(driver().set_pool_attribute(pool_, pool_release_threshold, &keep), "making a memory pool");
  }

  std::byte* take(std::int64_t bytes) override {
    const Current current(device);
    drop_finished();
    Pointer block = 0;
    const auto allocate = [&] {
      return pool_ != nullptr ? driver().allocate_from_pool(&block, bytes, pool_, default_stream)
                              : driver().allocate(&block, bytes);
    };
    Status status = allocate();
    if (status == out_of_memory) {
      wait();
      if (pool_ != nullptr) check(driver().trim_pool(pool_, 0), "giving back memory");
      status = allocate();
    }
    if (status == out_of_memory) return nullptr;
    check(status, "allocating memory");
    return reinterpret_cast<std::byte*>(block);
  }

  void give(std::byte* block, std::int64_t /*bytes*/) noexcept override {
    quietly(device, [&] {
      return pool_ != nullptr ? driver().free_to_pool(pointer_of(block), default_stream)
                              : driver().free(pointer_of(block));
    });
  }

  // The owner may reuse its memory on another stream as soon as it has it back.
  void drop(std::shared_ptr<void> owner) noexcept override {
    if (owner == nullptr) return;
    if (std::get_deleter<OwnMemory>(owner) != nullptr) return EngineLock::drop_later(std::move(owner));
    loans_.push_back({nullptr, std::move(owner)});
    quietly(device, [&] {
      loans_.back().last_read = mark();
      drop_finished();
    });
  }

  void wait() {
    const Current current(device);
    EngineLock::release_host();
    counters().synchronizations += 1;
    check(driver().synchronize(default_stream), "running kernels");
    drop_finished();
  }

  void drop_finished() {
    const auto is_done = [](const Event& event) {
      return !event || driver().query_event(event.get()) != not_ready;
    };
    for (; !loans_.empty() && is_done(loans_.front().last_read); loans_.pop_front())
      EngineLock::drop_later(std::move(loans_.front().owner));
  }

  std::int64_t cached_bytes() const {
    std::uint64_t reserved = 0;
    std::uint64_t used = 0;
    if (pool_ == nullptr || driver().get_pool_attribute(pool_, pool_reserved_bytes, &reserved) != 0 ||
        driver().get_pool_attribute(pool_, pool_used_bytes, &used) != 0)
      return 0;
    return static_cast<std::int64_t>(reserved - used);
  }

 private:
  struct Loan {
    Event last_read;
    std::shared_ptr<void> owner;
  };

  Opaque pool_ = nullptr;  // null on the few systems that have no pools
  std::deque<Loan> loans_;
};

std::map<int, Pool>& pools() {
  static auto* all = new std::map<int, Pool>;  // never destroyed: arrays may be dropped during exit
  return *all;
}

Pool& pool(Device device) { return pools().try_emplace(Backend::number(device), device).first->second; }

}  // namespace

DeviceMemory* Cuda::memory(Device device) { return &pool(device); }

std::int64_t Cuda::cached_bytes() {
  std::int64_t total = 0;
  for (const auto& [gpu, one] : pools()) total += is_forked() ? 0 : one.cached_bytes();
  return total;
}

void Cuda::copy(Device to_device, std::byte* to, Device from_device, const std::byte* from, std::int64_t bytes) {
  const Current current(is_host(to_device) ? from_device : to_device);
  if (!is_host(to_device) && !is_host(from_device))
    return check(driver().copy(pointer_of(to), pointer_of(from), bytes, default_stream), "copying on a GPU");
  EngineLock::release_host();
  (is_host(from_device) ? counters().host_to_device_copies : counters().device_to_host_copies) += 1;
  if (is_host(from_device)) return check(driver().upload(pointer_of(to), from, bytes), "copying to a GPU");
  counters().synchronizations += 1;
  check(driver().download(to, pointer_of(from), bytes), "running kernels or copying from a GPU");
  pool(from_device).drop_finished();
}

void Cuda::order_before(Device device, void* stream) {
  if (stream == nullptr) return;
  const Current current(device);
  check(driver().wait_for_event(stream, mark().get(), 0), "ordering two streams");
}

void Cuda::order_after(Device device, void* stream) {
  const Current current(device);
  check(driver().wait_for_event(default_stream, mark(stream).get(), 0), "ordering two streams");
}

void Cuda::wait() {
  if (is_forked()) return;
  for (auto& [gpu, one] : pools()) one.wait();
}

}  // namespace fusible::detail::cuda
