#include "fusible/device.h"

#include "core/fail.h"

namespace fusible {

Device::Device(std::string_view name) {
  if (name == "cpu") return;
  if (name == "cuda" || name.starts_with("cuda:")) {
    detail::fail<ValueError>("device '{}' is not available: this version of Fusible has no CUDA back end", name);
  }
  detail::fail<ValueError>("unknown device '{}'; the only device is 'cpu'", name);
}

}  // namespace fusible
