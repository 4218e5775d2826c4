#include "backend/cpu/product/places.h"

#include "backend/cpu/program.h"

namespace fusible::detail::cpu {

void Places::note(Place place, std::size_t part) {
  if (place.kind == Place::Kind::position) return;
  auto use = std::ranges::find(uses_, place, &Use::place);
  if (use == uses_.end()) use = uses_.insert(use, {place, part, part});
  use->last = part;
}

void Places::renumber(Place& place, Kernel* part) {
  if (place.kind == Place::Kind::position) return;
  const auto use = std::ranges::find(uses_, place, &Use::place);
  if (part == nullptr || place.kind == Place::Kind::buffer || use->first < use->last) {
    place = {Place::Kind::buffer, static_cast<std::int32_t>(use - uses_.begin())};
    return;
  }
  if (use->own < 0) {
    use->own = static_cast<std::int32_t>(part->temporaries.size());
    part->temporaries.push_back(kernel_.temporaries[place.id]);
  }
  place.id = use->own;
}

// A frame begins with the table of buffers. Each temporary takes the first gap that is free for long enough.
std::int64_t Places::lay_out(std::int64_t rows) {
  const std::int64_t table = round_up(std::ssize(uses_) * std::int64_t{sizeof(std::byte*)}, 64);
  std::int64_t size = table;
  std::vector<const Use*> live;
  for (Use& use : uses_) {
    if (use.place.kind != Place::Kind::temporary || use.own >= 0) continue;
    std::erase_if(live, [&](const Use* other) { return other->last < use.first; });
    const std::int64_t bytes = round_up(kernel_.temporaries[use.place.id] * rows, 64);
    use.begin = table;
    auto next = live.begin();
    for (; next != live.end() && (*next)->begin < use.begin + bytes; ++next) use.begin = (*next)->end;
    use.end = use.begin + bytes;
    live.insert(next, &use);
    size = std::max(size, use.end);
  }
  return size;
}

Buffers Places::bind(const Arguments& arguments, std::byte* frame, std::int64_t first_row) const {
  auto* buffers = reinterpret_cast<std::byte**>(frame);
  for (std::size_t i = 0; i < uses_.size(); ++i) {
    const auto [kind, id] = uses_[i].place;
    buffers[i] = kind == Place::Kind::buffer
                     ? arguments.buffers[id]
                     : pointer_to(address_of(frame) + uses_[i].begin - first_row * kernel_.temporaries[id]);
  }
  return {buffers, uses_.size()};
}

}  // namespace fusible::detail::cpu
