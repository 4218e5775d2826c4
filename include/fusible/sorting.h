#pragma once

#include "fusible/array.h"

namespace fusible {}  // namespace fusible
