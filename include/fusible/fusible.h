#pragma once

// The whole public API.
#include "fusible/array.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/io.h"
#include "fusible/linalg.h"
#include "fusible/memory.h"
#include "fusible/program.h"
#include "fusible/reduction.h"
#include "fusible/runtime.h"
#include "fusible/transforms.h"
#include "fusible/views.h"
