#include "backend/gpu/opencl/api.h"

#include <dlfcn.h>
#include <pthread.h>

#include "core/fail.h"
#include "fusible/device.h"

namespace fusible::detail::opencl {
namespace {

constinit void* loader = nullptr;
constinit const Api* opened = nullptr;
constinit bool forked = false;

}  // namespace

// One that the process has already comes first, which is how tools such as Oclgrind put themselves in.
void* find_function(const char* name) {
  if (loader == nullptr && dlsym(RTLD_DEFAULT, "clGetPlatformIDs") != nullptr) loader = dlopen(nullptr, RTLD_NOW);
  if (loader == nullptr) loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (loader == nullptr) fail<DeviceError>("OpenCL is not installed ({})", dlerror());
  void* function = dlsym(loader, name);
  if (function == nullptr) fail<DeviceError>("libOpenCL.so.1 is too old: it has no {}", name);
  return function;
}

const Api& api() {
  if (forked) {
    fail<DeviceError>(
        "OpenCL cannot be used in a forked child of a process that has used it; start the child with 'spawn'");
  }
  if (opened == nullptr) {
    opened = new Api;  // never destroyed: it is used during exit
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
  }
  return *opened;
}

bool is_forked() { return forked; }

bool is_out_of_memory(cl_int status) {
  return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY ||
         status == CL_INVALID_BUFFER_SIZE;
}

void check(cl_int status, std::string_view action) {
  if (is_out_of_memory(status)) fail<MemoryError>("the OpenCL device ran out of memory while {}", action);
  if (status != CL_SUCCESS) fail<DeviceError>("OpenCL failed while {}: error {}", action, status);
}

void Release::operator()(cl_mem memory) const noexcept {
  if (!forked) opened->clReleaseMemObject(memory);
}

void Release::operator()(cl_program program) const noexcept {
  if (!forked) opened->clReleaseProgram(program);
}

void Release::operator()(cl_kernel kernel) const noexcept {
  if (!forked) opened->clReleaseKernel(kernel);
}

void Release::operator()(cl_event event) const noexcept {
  if (!forked) opened->clReleaseEvent(event);
}

}  // namespace fusible::detail::opencl
