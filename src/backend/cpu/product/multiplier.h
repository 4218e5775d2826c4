#pragma once

#include "backend/cpu/product/tiles.h"

namespace fusible::detail::cpu {

/// Computes parts of a TiledProduct, each on one thread. How it is cut changes no bit.
class Multiplier {
 public:
  /// Where the places of the product begin.
  struct Operands {
    Address left;
    Address right;
    Address scales;
    Address result;
    Address packed;  ///< the whole right factor, or zero
  };

  Multiplier(const TiledProduct& product, Isa isa);

  /// One group's share of some elements. There are four columns or more, and a multiple of `Tiles::widest` before.
  void run(const Operands& at, Range rows, Range columns, std::int64_t group, std::byte* scratch) const;
  std::int64_t scratch_bytes() const;
  double cycles() const;

  /// Packing a whole right factor, in pieces that threads can share.
  std::int64_t packed_bytes() const { return matrices_ * matrix_bytes(); }
  std::int64_t packing_pieces() const;
  void pack_piece(const Operands& at, std::int64_t piece, std::byte* scratch) const;
  std::int64_t strip() const { return tiles_.strip; }
  std::int64_t matrices() const { return matrices_; }

 private:
  class Item;

  std::int64_t strip_bytes(std::int64_t terms) const;
  std::int64_t matrix_bytes() const;

  const TiledProduct& product_;
  const Tiles& tiles_;
  Isa isa_;
  std::int64_t rows_;  // of an item
  std::int64_t columns_;
  std::int64_t terms_;
  std::int64_t matrices_;  // 1 if all items have the same right factor
};

}  // namespace fusible::detail::cpu
