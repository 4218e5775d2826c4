#pragma once

#include "backend/backend.h"

namespace fusible::detail::cpu {

std::unique_ptr<Launch> prepare(const Kernel& kernel, Isa isa, int threads);
std::unique_ptr<Launch> prepare_with_products(const Kernel& kernel, Isa isa, int threads);
std::unique_ptr<Launch> prepare(const MatrixProduct& product, Isa isa, int threads);

/// A kernel with no products, of which each worker of a larger one takes some rows by itself.
class RowsLaunch : public Launch {
 public:
  /// Comes first in each run.
  virtual void set_parameters(const Arguments& arguments) const = 0;
  virtual void run_rows(const Arguments& arguments, std::int64_t first, std::int64_t end, int worker) const = 0;
};

/// It is given at most so many rows at a time.
std::unique_ptr<RowsLaunch> prepare_rows(const Kernel& kernel, Isa isa, std::int64_t most_rows);

/// The fewest rows that are worth taking through a kernel's passes together.
std::int64_t smallest_block(const Kernel& kernel);

/// Whether a product is too short for threads and needs no scratch memory. `multiply_briefly` then gives the bits
/// that its Launch would, with nothing prepared or reserved.
bool is_brief(const MatrixProduct& product);
void multiply_briefly(const MatrixProduct& product, Buffers buffers, Isa isa);
bool is_brief(const TiledProduct& product);
void multiply_briefly(const TiledProduct& product, Buffers buffers, Isa isa);

}  // namespace fusible::detail::cpu
