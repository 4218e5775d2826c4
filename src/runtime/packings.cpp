#include "runtime/packings.h"

#include "core/block_cache.h"
#include "core/memory_limits.h"
#include "fusible/error.h"

namespace fusible::detail {

class Packings : Immovable {
 public:
  ~Packings() { total_bytes -= bytes_; }

  std::shared_ptr<Packed> find(const Node& node, std::int64_t offset, const PackingWish& wish, const void* run) {
    auto entry = std::ranges::find_if(
        entries_, [&](const Entry& one) { return one.offset == offset && one.form == wish.form; });
    if (entry == entries_.end()) {
      if (entries_.size() < most_entries) entries_.push_back({offset, wish.form});
      return nullptr;
    }
    if (entry->packed == nullptr &&
        (!std::exchange(entry->is_repeated, true) || !allocate(*entry, node, wish.bytes)))
      return nullptr;
    if (entry->packed.use_count() == 1) entry->filler = run;
    return entry->filler == run || entry->packed->is_filled ? entry->packed : nullptr;
  }

 private:
  struct Entry {
    std::int64_t offset;
    std::vector<std::int64_t> form;
    bool is_repeated = false;
    std::shared_ptr<Packed> packed = {};
    const void* filler = nullptr;
  };

  // There is room for the weights and their transpose. Under `ulimit` the memory may be needed for results.
  bool allocate(Entry& entry, const Node& node, std::int64_t bytes) {
    if (bytes_ + bytes > 3 * node.bytes() || total_bytes + bytes > block_cache().limit() || address_space_left())
      return false;
    try {
      Buffer buffer = Buffer::allocate(bytes);
      entry.packed = std::make_shared<Packed>();
      entry.packed->buffer = std::move(buffer);
    } catch (const MemoryError&) {
      return false;
    }
    bytes_ += bytes;
    total_bytes += bytes;
    return true;
  }

  static constexpr std::size_t most_entries = 128;
  static inline constinit std::int64_t total_bytes = 0;

  std::vector<Entry> entries_;
  std::int64_t bytes_ = 0;
};

std::shared_ptr<Packed> packed_for(Node& node, std::int64_t offset, const PackingWish& wish, const void* run) {
  if (node.is_shared() || node.lent) return nullptr;
  if (node.packings == nullptr) node.packings = std::make_shared<Packings>();
  return node.packings->find(node, offset, wish, run);
}

}  // namespace fusible::detail
