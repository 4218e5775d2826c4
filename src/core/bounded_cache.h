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

  /// The value for `key`, made by `make()` if there is none.
  template <class Make>
  std::shared_ptr<Value> get(std::string_view key, Make make) {
    if (const auto hit = young_.find(key); hit != young_.end()) return hit->second;
    const auto old = old_.find(key);
    std::shared_ptr<Value> value = old != old_.end() ? old->second : make();
    if (young_bytes_ > limit_) {
      old_ = std::exchange(young_, {});
      young_bytes_ = 0;
    }
    young_.emplace(key, value);
    young_bytes_ += key.size() + entry_overhead;
    return value;
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Map = std::unordered_map<std::string, std::shared_ptr<Value>, Hash, std::equal_to<>>;
  static constexpr std::size_t entry_overhead = 512;

  Map young_;
  Map old_;
  std::size_t young_bytes_ = 0;
  std::size_t limit_;
};

}  // namespace fusible::detail
