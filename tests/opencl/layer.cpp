// A layer for the OpenCL loader that makes devices describe themselves as other hardware, so that the kernels of a
// GPU run on a CPU. PRETEND has a letter for each device, in order:
//   g  a GPU with 100 compute units
//   n  a small GPU with no float64, loose float32 division, 32 KiB of local memory and 64 MiB of its own
// Any other device stays as it is.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

const cl_icd_dispatch* below = nullptr;
cl_icd_dispatch own;

char role_of(cl_device_id device) {
  cl_platform_id platform = nullptr;
  below->clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), static_cast<void*>(&platform),
                         nullptr);
  std::array<cl_device_id, 8> all{};
  below->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, all.size(), all.data(), nullptr);
  const auto number = static_cast<std::size_t>(std::ranges::find(all, device) - all.begin());
  const char* given = std::getenv("PRETEND");
  const std::string_view roles = given != nullptr ? given : "";
  return number < roles.size() ? roles[number] : '-';
}

template <class T>
cl_int answer(T value, std::size_t room, void* place, std::size_t* size) {
  if (size != nullptr) *size = sizeof value;
  if (place != nullptr && room < sizeof value) return CL_INVALID_VALUE;
  if (place != nullptr) std::memcpy(place, &value, sizeof value);
  return CL_SUCCESS;
}

cl_int device_info(cl_device_id device, cl_device_info which, std::size_t room, void* place, std::size_t* size) {
  const char role = role_of(device);
  const auto say = [&](auto value) { return answer(value, room, place, size); };
  if (role == 'g' || role == 'n') {
    if (which == CL_DEVICE_TYPE) return say(cl_device_type{CL_DEVICE_TYPE_GPU});
    if (which == CL_DEVICE_MAX_COMPUTE_UNITS) return say(cl_uint{role == 'g' ? 100U : 2U});
  }
  if (role == 'n') {
    if (which == CL_DEVICE_DOUBLE_FP_CONFIG) return say(cl_device_fp_config{0});
    if (which == CL_DEVICE_SINGLE_FP_CONFIG)
      return say(cl_device_fp_config{CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_FMA});
    if (which == CL_DEVICE_LOCAL_MEM_SIZE) return say(cl_ulong{32 << 10});
    if (which == CL_DEVICE_GLOBAL_MEM_SIZE) return say(cl_ulong{64 << 20});
    if (which == CL_DEVICE_MAX_MEM_ALLOC_SIZE) return say(cl_ulong{48 << 20});
  }
  return below->clGetDeviceInfo(device, which, room, place, size);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the loader looks for these names
cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void* param_value,
                      size_t* param_value_size_ret) {
  if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  return answer(cl_layer_api_version{CL_LAYER_API_VERSION_100}, param_value_size, param_value,
                param_value_size_ret);
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
                   const cl_icd_dispatch** layer_dispatch_ret) {
  below = target_dispatch;
  own.clGetDeviceInfo = device_info;
  *num_entries_ret = std::min<cl_uint>(num_entries, sizeof own / sizeof(void*));
  *layer_dispatch_ret = &own;
  return CL_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
