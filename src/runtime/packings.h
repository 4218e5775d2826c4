#pragma once

#include "backend/backend.h"
#include "graph/node.h"

// Weights that do not change are packed once. Everything here needs the engine lock.
namespace fusible::detail {

/// The packed copy of part of a data node, or null. One is made when it is wished for a third time with no write
/// in between, and lives as long as the node. Until it is filled, only the same `run` is given it.
std::shared_ptr<Packed> packed_for(Node& node, std::int64_t offset, const PackingWish& wish, const void* run);

}  // namespace fusible::detail
