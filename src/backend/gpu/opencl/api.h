#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>

// OpenCL 1.2, from the system's loader. That is opened at run time, so one build works with and without it.
namespace fusible::detail::opencl {

/// The function of this name. Throws DeviceError if the loader or the function is missing.
void* find_function(const char* name);

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): each has its name in the standard
#define FUSIBLE_OPENCL(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(find_function(#name))
struct Api {
  FUSIBLE_OPENCL(clGetPlatformIDs);
  FUSIBLE_OPENCL(clGetPlatformInfo);
  FUSIBLE_OPENCL(clGetDeviceIDs);
  FUSIBLE_OPENCL(clGetDeviceInfo);
  FUSIBLE_OPENCL(clCreateContext);
  FUSIBLE_OPENCL(clReleaseContext);
  FUSIBLE_OPENCL(clCreateCommandQueue);
  FUSIBLE_OPENCL(clCreateBuffer);
  FUSIBLE_OPENCL(clReleaseMemObject);
  FUSIBLE_OPENCL(clCreateProgramWithSource);
  FUSIBLE_OPENCL(clCreateProgramWithBinary);
  FUSIBLE_OPENCL(clBuildProgram);
  FUSIBLE_OPENCL(clGetProgramInfo);
  FUSIBLE_OPENCL(clGetProgramBuildInfo);
  FUSIBLE_OPENCL(clReleaseProgram);
  FUSIBLE_OPENCL(clCreateKernel);
  FUSIBLE_OPENCL(clSetKernelArg);
  FUSIBLE_OPENCL(clReleaseKernel);
  FUSIBLE_OPENCL(clEnqueueNDRangeKernel);
  FUSIBLE_OPENCL(clEnqueueReadBuffer);
  FUSIBLE_OPENCL(clEnqueueWriteBuffer);
  FUSIBLE_OPENCL(clEnqueueCopyBuffer);
  FUSIBLE_OPENCL(clEnqueueMigrateMemObjects);
  FUSIBLE_OPENCL(clWaitForEvents);
  FUSIBLE_OPENCL(clReleaseEvent);
  FUSIBLE_OPENCL(clFlush);
  FUSIBLE_OPENCL(clFinish);
};
#undef FUSIBLE_OPENCL
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

/// Throws DeviceError if it is missing, or in the child of a process that had opened it.
const Api& api();

/// Whether it was opened before a `fork` that made this process. It must then not be called.
bool is_forked();

bool is_out_of_memory(cl_int status);

/// Throws MemoryError or DeviceError unless a call succeeded.
void check(cl_int status, std::string_view action);

/// What `make` gives, which takes the place for its status.
template <class Make>
auto made(std::string_view action, Make make) {
  cl_int status = CL_SUCCESS;
  const auto object = make(&status);
  check(status, action);
  return object;
}

/// The answer to a query for text. `ask` takes the room, the place and the place for the size.
template <class Ask>
std::string text_from(Ask ask) {
  std::size_t size = 0;
  if (ask(0, nullptr, &size) != CL_SUCCESS) return "";
  std::string text(size, '\0');
  ask(size, text.data(), nullptr);
  return text.substr(0, text.find('\0'));
}

/// OpenCL keeps an object for as long as queued work needs it.
struct Release {
  void operator()(cl_mem memory) const noexcept;
  void operator()(cl_program program) const noexcept;
  void operator()(cl_kernel kernel) const noexcept;
  void operator()(cl_event event) const noexcept;
};

template <class Object>
using Owned = std::unique_ptr<std::remove_pointer_t<Object>, Release>;

}  // namespace fusible::detail::opencl
