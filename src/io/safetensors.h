#pragma once

#include "fusible/io.h"
#include "io/files.h"

namespace fusible::detail {

/// Adds the draft of a .safetensors file.
void add_draft(std::deque<Draft>& drafts, const std::filesystem::path& file, const Weights& weights);

/// The values of `x`, computed, in C order and on the host. Later writes to `x` do not reach them.
Array settled(std::string_view function, const Array& x);

/// The elements of such an array.
std::string_view bytes_of(const Array& x);

}  // namespace fusible::detail
