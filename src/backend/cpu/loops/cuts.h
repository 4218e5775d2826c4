// Included by loops.cpp, once for each instruction set.
namespace fusible::detail::cpu::HWY_NAMESPACE {

template <class T>
class Cutting {
 public:
  static PartSizes measure(const CutBounds& bounds, std::int64_t begin, std::int64_t end) {
    const Cutting cut(bounds);
    std::int64_t below = 0;
    std::int64_t above = 0;
    for (std::int64_t first = begin; first < end; first += block) {
      Key lesser = 0;
      Key greater = 0;
      for (const T x : std::span(cut.row_ + first, std::min(block, end - first))) {
        lesser += cut.key(x) < cut.least_ ? 1 : 0;
        greater += cut.key(x) > cut.greatest_ ? 1 : 0;
      }
      below += lesser;
      above += greater;
    }
    return {below, end - begin - below - above, above};
  }

  static void place(const CutBounds& bounds, std::int64_t begin, std::int64_t end, void* to, PartSizes places,
                    bool gives_positions) {
    const Cutting cut(bounds);
    Parts parts;
    for (std::int64_t first = begin; first < end; first += block) {
      const PartSizes sizes = cut.deal(first, std::min(block, end - first), gives_positions, parts);
      for (std::size_t part = 0; part < parts.size(); ++part) {
        if (gives_positions) {
          std::int64_t* positions = static_cast<std::int64_t*>(to) + places[part];
          for (std::int64_t i = 0; i < sizes[part]; ++i) positions[i] = first + parts[part][i];
        } else {
          std::memcpy(static_cast<Key*>(to) + places[part], parts[part].data(), sizes[part] * sizeof(Key));
        }
        places[part] += sizes[part];
      }
    }
  }

 private:
  using Key = KeyOf<T>;

  static constexpr std::int64_t block = 512;
  using Parts = std::array<std::array<Key, block>, 3>;

  explicit Cutting(const CutBounds& bounds)
      : row_(static_cast<const T*>(bounds.row)),
        flip_(static_cast<Key>(bounds.flip)),
        least_(static_cast<Key>(bounds.least)),
        greatest_(static_cast<Key>(bounds.greatest)) {}

  HWY_INLINE Key key(T x) const { return key_of(x) ^ flip_; }

  // Gives each part its share of a block: the elements' bits, or their places in the block.
  HWY_INLINE PartSizes deal(std::int64_t first, std::int64_t length, bool gives_places, Parts& parts) const {
    const T* from = row_ + first;
    std::array<Key, block> keys;
    for (std::int64_t i = 0; i < length; ++i) keys[i] = key(from[i]);
    PartSizes sizes{};
    std::int64_t i = 0;
#if FUSIBLE_WIDE_VECTORS
    constexpr hn::ScalableTag<Key> tag;
    constexpr std::int64_t lanes = vector_bytes / sizeof(Key);
    for (auto places = hn::Iota(tag, 0); i + lanes <= length; i += lanes, places += hn::Set(tag, lanes)) {
      const auto items = gives_places ? places : hn::BitCast(tag, hn::LoadU(hn::ScalableTag<T>(), from + i));
      const auto is_lesser = hn::LoadU(tag, &keys[i]) < hn::Set(tag, least_);
      const auto is_greater = hn::LoadU(tag, &keys[i]) > hn::Set(tag, greatest_);
      sizes[0] += store_chosen(tag, items, is_lesser, &parts[0][sizes[0]]);
      sizes[1] += store_chosen(tag, items, hn::Not(hn::Or(is_lesser, is_greater)), &parts[1][sizes[1]]);
      sizes[2] += store_chosen(tag, items, is_greater, &parts[2][sizes[2]]);
    }
#endif
    for (; i < length; ++i) {
      const std::size_t part = (keys[i] < least_ ? 0 : 1) + (keys[i] > greatest_ ? 1 : 0);
      parts[part][sizes[part]++] = gives_places ? static_cast<Key>(i) : std::bit_cast<Key>(from[i]);
    }
    return sizes;
  }

  const T* row_;
  Key flip_;
  Key least_;
  Key greatest_;
};

inline CutLoops cuts_of(DType dtype) {
  return for_sorted_real(dtype,
                         []<class T>(T /*zero*/) { return CutLoops{Cutting<T>::measure, Cutting<T>::place}; });
}

}  // namespace fusible::detail::cpu::HWY_NAMESPACE
