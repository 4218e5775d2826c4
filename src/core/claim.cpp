#include "core/claim.h"

#include <algorithm>

namespace fusible::detail {

Claim::~Claim() {
  Claim** link = &first;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
  EngineLock::notify();
}

bool Claim::binds() const { return thread_ != __builtin_thread_pointer() && !EngineLock::is_stuck(thread_); }

bool Claim::is_in_list(const void* thing) {
  const Claim* claim = first;
  while (claim != nullptr && (std::ranges::count(claim->things_, thing) == 0 || !claim->binds()))
    claim = claim->next_;
  return claim != nullptr;
}

void Claim::wait_for_all() {
  const std::uint64_t last = made;
  for (const Claim* claim = first; claim != nullptr;) {
    const bool waits = claim->serial_ <= last && claim->binds();
    if (waits) EngineLock::wait();
    claim = waits ? first : claim->next_;
  }
}

void Claim::keep(const std::shared_ptr<void>& owner) {
  for (Claim* claim = first; claim != nullptr; claim = claim->next_) claim->kept_.push_back(owner);
}

void Claim::forget_other_threads() {
  for (Claim** link = &first; *link != nullptr;) {
    if ((*link)->thread_ == __builtin_thread_pointer()) {
      link = &(*link)->next_;
    } else {
      *link = (*link)->next_;
    }
  }
}

}  // namespace fusible::detail
