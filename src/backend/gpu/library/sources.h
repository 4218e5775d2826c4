#pragma once

#include "backend/gpu/source/source.h"
#include "kernel/library.h"

// The kernels that are not generated. None uses atomics, so no result depends on which thread comes first.
namespace fusible::detail::gpu {

Sources write_sources(const MatrixProduct& product, const Target& target);
Sources write_sources(const RowOrders& job, const Target& target);
Sources write_sources(const Scattering& job, const Target& target);
Sources write_sources(const TrueCounts& job, const Target& target);
Sources write_sources(const TruePositions& job, const Target& target);

}  // namespace fusible::detail::gpu
