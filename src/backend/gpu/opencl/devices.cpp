// Finds the devices, and what each can do.

#include <fmt/format.h>

#include "backend/gpu/opencl/opencl.h"
#include "core/fail.h"

namespace fusible::detail::opencl {
namespace {

constexpr std::size_t most_devices = 256;  // a Device has a byte for its number
constexpr std::int64_t least_shared_bytes = 32 << 10;

// Zero if the device does not know.
template <class T>
T fact(cl_device_id device, cl_device_info which) {
  T value{};
  api().clGetDeviceInfo(device, which, sizeof value, &value, nullptr);
  return value;
}

std::string text(cl_device_id device, cl_device_info which) {
  return text_from([&](auto... rest) { return api().clGetDeviceInfo(device, which, rest...); });
}

std::string text(cl_platform_id platform, cl_platform_info which) {
  return text_from([&](auto... rest) { return api().clGetPlatformInfo(platform, which, rest...); });
}

std::string problem_of(cl_device_id id) {
  if (fact<cl_bool>(id, CL_DEVICE_AVAILABLE) == CL_FALSE) return "its driver says that it is not available";
  if (fact<cl_bool>(id, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE) return "it has no compiler";
  if (const std::string language = text(id, CL_DEVICE_OPENCL_C_VERSION); language < "OpenCL C 1.2")
    return fmt::format("it has {}, and 1.2 is needed", language);
  if (text(id, CL_DEVICE_PROFILE) != "FULL_PROFILE") return "it has only the embedded profile";
  if (fact<cl_bool>(id, CL_DEVICE_ENDIAN_LITTLE) == CL_FALSE) return "its byte order is not the host's";
  if (fact<std::size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE) < gpu::block_threads)
    return fmt::format("its work groups are smaller than {}", gpu::block_threads);
  if (fact<cl_ulong>(id, CL_DEVICE_LOCAL_MEM_SIZE) < least_shared_bytes)
    return "it has less than 32 KiB of local memory";
  return "";
}

Card describe_card(cl_platform_id platform, cl_device_id id) {
  const auto bytes = [&](cl_device_info which) { return static_cast<std::int64_t>(fact<cl_ulong>(id, which)); };
  const auto single = fact<cl_device_fp_config>(id, CL_DEVICE_SINGLE_FP_CONFIG);
  const gpu::Target target{
      .dialect = &gpu::opencl_dialect,
      .multiprocessors = std::max(1, static_cast<int>(fact<cl_uint>(id, CL_DEVICE_MAX_COMPUTE_UNITS))),
      .parameter_bytes = static_cast<std::int64_t>(fact<std::size_t>(id, CL_DEVICE_MAX_PARAMETER_SIZE)),
      .shared_bytes = std::min<std::int64_t>(bytes(CL_DEVICE_LOCAL_MEM_SIZE), 48 << 10),
      .has_float64 = fact<cl_device_fp_config>(id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0 &&
                     text(id, CL_DEVICE_EXTENSIONS).find("cl_khr_fp64") != std::string::npos,
      .rounds_quotients = (single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
      .is_cpu = fact<cl_device_type>(id, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_CPU};
  return {platform,
          id,
          fmt::format("{} ({})", text(id, CL_DEVICE_NAME), text(platform, CL_PLATFORM_NAME)),
          fmt::format("{}; {}", text(platform, CL_PLATFORM_VERSION), text(id, CL_DRIVER_VERSION)),
          problem_of(id),
          target,
          (single & CL_FP_DENORM) != 0,
          bytes(CL_DEVICE_GLOBAL_MEM_SIZE),
          bytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE)};
}

// A driver whose hardware is absent answers with an error, and must not hide the others.
template <class Item, class Ask>
std::vector<Item> list_from(Ask ask) {
  cl_uint count = 0;
  if (ask(0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Item> items(count);
  return count > 0 && ask(count, items.data(), nullptr) == CL_SUCCESS ? items : std::vector<Item>();
}

// The GPUs that can be used come first.
std::vector<Card> find_cards() {
  std::vector<Card> found;
  for (auto* const platform : list_from<cl_platform_id>(api().clGetPlatformIDs)) {
    const auto ask = [&](auto... rest) { return api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, rest...); };
    for (auto* const id : list_from<cl_device_id>(ask)) found.push_back(describe_card(platform, id));
  }
  std::ranges::stable_sort(found, {},
                           [](const Card& one) { return std::pair(!one.problem.empty(), one.target.is_cpu); });
  found.resize(std::min(found.size(), most_devices));
  return found;
}

const std::vector<Card>& cards() {
  static const auto* all = new std::vector(find_cards());  // never destroyed: it is used during exit
  return *all;
}

constinit OpenCl instance;

}  // namespace

const Card& card(Device device) { return cards()[Backend::number(device)]; }

int OpenCl::count() {
  try {
    return static_cast<int>(cards().size());
  } catch (const DeviceError&) {
    return 0;
  }
}

std::string OpenCl::what_is_missing(int number) {
  try {
    api();
  } catch (const DeviceError& error) {
    return error.what();
  }
  if (count() == 0) return "no OpenCL driver has a device; install the driver of your GPU's maker";
  if (number >= count()) return fmt::format("OpenCL has {} device{}", count(), count() == 1 ? "" : "s");
  const Card& one = cards()[number];
  return one.problem.empty() ? "" : fmt::format("it is {}, and {}", one.model, one.problem);
}

Abilities OpenCl::abilities(int number) {
  const Card& one = cards()[number];
  Abilities abilities{one.model, {}};
  if (!one.target.has_float64) abilities.lacks.emplace_back("float64 and complex128");
  if (!one.has_subnormals) abilities.lacks.emplace_back("subnormal float32 numbers, which become zero");
  if (!one.target.rounds_quotients)
    abilities.lacks.emplace_back("exact float32 division and roots, which are slower");
  if (one.largest_block < one.memory_bytes)
    abilities.lacks.push_back(fmt::format("room for an array of over {} MiB", one.largest_block >> 20));
  abilities.lacks.emplace_back("factorizations and FFTs, which go through the host");
  return abilities;
}

gpu::Target OpenCl::target(Device device) { return card(device).target; }

}  // namespace fusible::detail::opencl

fusible::detail::Backend& fusible::detail::opencl_backend() { return opencl::instance; }
