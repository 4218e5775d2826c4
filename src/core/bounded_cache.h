#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace fusible::detail {

/// A map from bytes to shared values that forgets what has not been used for longest.
///
/// It keeps two generations. A hit moves to the young one, and when that is full the old one is dropped. Size is
/// counted in bytes of key, since a plan or a kernel is about proportional to its description.
template <class Value>
class BoundedCache {
 public:
  explicit BoundedCache(std::size_t generation_bytes) : limit_(generation_bytes) {}

  /// The value for `key`, made by `make()` if there is none. The reference lasts until the next call.
  template <class Make>
  const std::shared_ptr<Value>& get(std::string_view key, Make make) {
    // A loop asks for the same keys in the same order, and comparing a key is cheaper than hashing it.
    Item* item = last_ != nullptr ? last_->second.next : nullptr;
    if (item == nullptr || item->first != key) item = &find(key, make);
    if (last_ != nullptr) last_->second.next = item;
    last_ = item;
    return item->second.value;
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  struct Entry;
  using Item = std::pair<const std::string, Entry>;
  struct Entry {
    std::shared_ptr<Value> value;
    Item* next = nullptr;  // the young item that was last asked for after this one
  };
  using Map = std::unordered_map<std::string, Entry, Hash, std::equal_to<>>;
  static constexpr std::size_t entry_overhead = 512;

  template <class Make>
  Item& find(std::string_view key, Make make) {
    if (const auto hit = young_.find(key); hit != young_.end()) return *hit;
    const auto old = old_.find(key);
    std::shared_ptr<Value> value = old != old_.end() ? old->second.value : make();
    if (young_bytes_ > limit_) {
      old_ = std::exchange(young_, {});
      young_bytes_ = 0;
      last_ = nullptr;
    }
    young_bytes_ += key.size() + entry_overhead;
    return *young_.emplace(key, Entry{std::move(value)}).first;
  }

  Map young_;
  Map old_;
  Item* last_ = nullptr;
  std::size_t young_bytes_ = 0;
  std::size_t limit_;
};

}  // namespace fusible::detail
