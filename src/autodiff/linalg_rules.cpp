#include "autodiff/op_rules.h"

namespace fusible::detail {

std::span<const OpRules> linalg_rules() { return {}; }

}  // namespace fusible::detail
