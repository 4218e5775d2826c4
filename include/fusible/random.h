#pragma once

#include "fusible/array.h"

// Random numbers with explicit keys. A key is a 0-d uint64 array. Each element is a hash of the key and its
// position in C order, so a draw fuses like any elementwise op, and the same key always gives the same values.
namespace fusible::random {

/// The key for a seed from 0 to 2^64 - 1. An integer array gives a key for each element, modulo 2^64.
Array key(const Operand& seed);

/// `count` new keys, whose draws are independent of each other and of those of `key`.
Array split(const Array& key, std::int64_t count = 2);

/// Floats that are uniform in [0, 1).
Array uniform(const Array& key, const Shape& shape = {}, DType dtype = DType::float64);

/// Floats that are normal, with mean 0 and variance 1.
Array normal(const Array& key, const Shape& shape = {}, DType dtype = DType::float64);

/// Integers that are uniform from `low` up to `high`, which is included only if `endpoint` is true.
Array integers(const Array& key, const Scalar& low, const Scalar& high, const Shape& shape = {},
               DType dtype = DType::int64, bool endpoint = false);

/// The integers from 0 up to, but without, `count`, in random order.
Array permutation(const Array& key, std::int64_t count);

/// A copy of `x` with its slices along `axis` in random order.
Array permutation(const Array& key, const Array& x, std::int64_t axis = 0);

}  // namespace fusible::random
