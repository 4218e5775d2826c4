// Two GPUs: a large one of compute capability 9.0, and one of 8.0 with two multiprocessors and little memory. Work
// runs when it is queued, but an event is reported done only after a wait.
#include <cuda.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "stand_in.h"

struct CUctx_st {
  int major;
  int multiprocessors;
  std::uint64_t capacity;
  std::uint64_t used = 0;
  std::uint64_t reserved = 0;
  std::multiset<std::size_t> spare = {};  // the sizes that were freed, which alone can be used again
  std::uint64_t waits = 0;
};

struct CUevent_st {
  CUctx_st* context;
  std::uint64_t recorded_at = ~0ULL;
  CUstream stream = nullptr;
};

namespace stand_in {
namespace {

constexpr std::size_t page = 4096;

// A block ends where a page that always faults begins.
struct Block {
  int gpu;
  std::size_t bytes;
};

auto& gpus = *new std::array<CUctx_st, 2>{{{9, 132, 8ULL << 30}, {8, 2, 64ULL << 20}}};
auto& blocks = *new std::map<std::uint64_t, Block>;
thread_local CUcontext current = nullptr;
pid_t owner = 0;
CUstream last_waiting_stream = nullptr;
CUstream last_awaited_stream = nullptr;

std::size_t whole_pages(std::size_t bytes) { return (bytes + page - 1) / page * page; }
void* first_page(std::uint64_t block) { return reinterpret_cast<void*>(block / page * page); }

void protect(std::uint64_t block, int protection) {
  require(mprotect(first_page(block), whole_pages(blocks.at(block).bytes), protection) == 0, "mprotect must work");
}

CUresult copy(void* to, const void* from, std::size_t bytes, std::initializer_list<CUdeviceptr> on_gpu) {
  Access access;
  for (const CUdeviceptr address : on_gpu) require(access.open(address) >= bytes, "a copy must stay in its block");
  std::memcpy(to, from, bytes);
  return CUDA_SUCCESS;
}

template <class T, class Value>
CUresult answer(T* place, Value value) {
  require(owner == getpid(), "the driver must be started, and not be used after a fork");
  *place = value;
  return CUDA_SUCCESS;
}

}  // namespace

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "CUDA stand-in: %s\n", rule);
  std::abort();
}

int current_gpu() {
  require(owner == getpid(), "the driver must be started, and not be used after a fork");
  require(current != nullptr, "a context must be current");
  return static_cast<int>(current - gpus.data());
}

std::size_t Access::open(std::uint64_t address) {
  auto block = blocks.upper_bound(address);
  if (block == blocks.begin()) return 0;
  --block;
  const std::uint64_t end = block->first + block->second.bytes;
  if (address >= end || block->second.gpu != current_gpu()) return 0;
  protect(blocks_.emplace_back(block->first), PROT_READ | PROT_WRITE);
  return end - address;
}

Access::~Access() {
  for (const std::uint64_t block : blocks_) protect(block, PROT_NONE);
}

}  // namespace stand_in

using namespace stand_in;

/// For tests: the stream that was last made to wait for an event.
extern "C" CUstream stand_in_last_waiting_stream() { return std::exchange(last_waiting_stream, nullptr); }

/// For tests: the other stream that the default one was last made to wait for.
extern "C" CUstream stand_in_last_awaited_stream() { return std::exchange(last_awaited_stream, nullptr); }

CUresult cuInit(unsigned int flags) {
  if (owner == 0) owner = getpid();
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && *visible == '\0') return CUDA_ERROR_NO_DEVICE;
  return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char** text) {
  return answer(text, error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_INVALID_VALUE");
}
CUresult cuGetErrorString(CUresult /*error*/, const char** text) { return answer(text, "the stand-in refused"); }
CUresult cuDriverGetVersion(int* driver_version) { return answer(driver_version, CUDA_VERSION); }
CUresult cuDeviceGetCount(int* count) { return answer(count, static_cast<int>(gpus.size())); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return answer(device, ordinal); }
CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice dev) { return answer(pctx, &gpus.at(dev)); }
CUresult cuCtxGetCurrent(CUcontext* pctx) { return answer(pctx, current); }
CUresult cuCtxSetCurrent(CUcontext ctx) { return answer(&current, ctx); }

CUresult cuDeviceGetName(char* name, int len, CUdevice /*dev*/) {
  std::snprintf(name, len, "a stand-in");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice dev) {
  switch (attrib) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return answer(pi, std::getenv("STAND_IN_VOLTA") != nullptr && dev == 1 ? 7 : gpus.at(dev).major);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return answer(pi, 0);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return answer(pi, gpus.at(dev).multiprocessors);
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return answer(pi, std::getenv("STAND_IN_NO_POOLS") == nullptr);
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}

// ---- memory. A GPU's context serves as its pool.

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* pool_props) {
  CUmemPoolProps expected{};
  expected.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  expected.location = {CU_MEM_LOCATION_TYPE_DEVICE, current_gpu()};
  require(std::memcmp(&expected, pool_props, sizeof expected) == 0, "a pool must be of this GPU's own memory");
  return answer(pool, reinterpret_cast<CUmemoryPool>(current));
}

CUresult cuMemPoolSetAttribute(CUmemoryPool /*pool*/, CUmemPool_attribute attr, void* /*value*/) {
  return attr == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void* value) {
  const CUctx_st& gpu = *reinterpret_cast<CUcontext>(pool);
  if (attr == CU_MEMPOOL_ATTR_USED_MEM_CURRENT) return answer(static_cast<cuuint64_t*>(value), gpu.used);
  if (attr == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) return answer(static_cast<cuuint64_t*>(value), gpu.reserved);
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t /*minBytesToKeep*/) {
  CUctx_st& gpu = *reinterpret_cast<CUcontext>(pool);
  gpu.spare.clear();
  return answer(&gpu.reserved, gpu.used);
}

CUresult cuMemAlloc(CUdeviceptr* dptr, size_t bytesize) {
  const int gpu = current_gpu();
  if (bytesize == 0) return CUDA_ERROR_INVALID_VALUE;
  if (const auto spare = current->spare.find(bytesize); spare != current->spare.end()) {
    current->spare.erase(spare);
  } else if (bytesize > current->capacity - current->reserved) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  } else {
    current->reserved += bytesize;
  }
  current->used += bytesize;
  const std::size_t length = whole_pages(bytesize);
  void* pages = mmap(nullptr, length + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(pages != MAP_FAILED, "mmap must work");
  *dptr = reinterpret_cast<CUdeviceptr>(pages) + length - bytesize;
  blocks[*dptr] = {gpu, bytesize};
  Access access;
  std::memset(reinterpret_cast<void*>(*dptr), 0xff, access.open(*dptr));
  return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* dptr, size_t bytesize, CUmemoryPool pool, CUstream stream) {
  require(reinterpret_cast<CUcontext>(pool) == current && stream == nullptr, "a pool is used on its own GPU");
  return cuMemAlloc(dptr, bytesize);
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream /*stream*/) {
  require(blocks.contains(dptr) && blocks[dptr].gpu == current_gpu(), "a block is freed once, on its own GPU");
  const std::size_t bytes = blocks.extract(dptr).mapped().bytes;
  munmap(first_page(dptr), whole_pages(bytes) + page);
  current->spare.insert(bytes);
  current->used -= bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr) {
  cuMemFreeAsync(dptr, nullptr);
  return cuMemPoolTrimTo(reinterpret_cast<CUmemoryPool>(current), 0);
}

CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr ptr) {
  auto block = blocks.upper_bound(ptr);
  if (attribute != CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL || block == blocks.begin()) return CUDA_ERROR_INVALID_VALUE;
  --block;
  if (ptr >= block->first + block->second.bytes) return CUDA_ERROR_INVALID_VALUE;
  return answer(static_cast<int*>(data), block->second.gpu);
}

CUresult cuMemcpyHtoD(CUdeviceptr dst_device, const void* src_host, size_t byte_count) {
  return copy(reinterpret_cast<void*>(dst_device), src_host, byte_count, {dst_device});
}

CUresult cuMemcpyDtoH(void* dst_host, CUdeviceptr src_device, size_t byte_count) {
  cuStreamSynchronize(nullptr);
  return copy(dst_host, reinterpret_cast<void*>(src_device), byte_count, {src_device});
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dst_device, CUdeviceptr src_device, size_t byte_count, CUstream /*stream*/) {
  return copy(reinterpret_cast<void*>(dst_device), reinterpret_cast<void*>(src_device), byte_count,
              {dst_device, src_device});
}

// ---- streams and events

CUresult cuStreamSynchronize(CUstream /*stream*/) {
  gpus.at(current_gpu()).waits += 1;
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* made, unsigned int /*flags*/) {
  return answer(made, new CUevent_st{&gpus.at(current_gpu())});
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  require(event->context == current, "an event is recorded in its own context");
  event->stream = stream;
  return answer(&event->recorded_at, current->waits);
}

CUresult cuEventQuery(CUevent event) {
  return event->recorded_at == event->context->waits ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned int /*flags*/) {
  require(event->recorded_at == event->context->waits, "a stream waits for an event that was just recorded");
  require(event->context == current && event->stream != stream, "a stream waits for another of its GPU");
  return stream != nullptr ? answer(&last_waiting_stream, stream) : answer(&last_awaited_stream, event->stream);
}

CUresult cuEventDestroy(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}

// ---- kernels. The wrapper of NVRTC gives a line with the architecture, then the source, in place of a CUBIN.

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const int gpu = current_gpu();
  const std::string text = static_cast<const char*>(image);
  if (!text.starts_with("// sm_" + std::to_string(current->major))) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  return answer(module, reinterpret_cast<CUmodule>(new Kernel(load(text.substr(text.find('\n')), gpu))));
}

CUresult cuModuleUnload(CUmodule hmod) {
  delete reinterpret_cast<Kernel*>(hmod);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* hfunc, CUmodule hmod, const char* name) {
  return std::strcmp(name, "fused") == 0 ? answer(hfunc, reinterpret_cast<CUfunction>(hmod)) : CUDA_ERROR_NOT_FOUND;
}

// A kernel can touch only the blocks that its arguments point into.
CUresult cuLaunchKernel(CUfunction f, unsigned int grid_dim_x, unsigned int grid_dim_y, unsigned int grid_dim_z,
                        unsigned int block_dim_x, unsigned int block_dim_y, unsigned int block_dim_z,
                        unsigned int shared_mem_bytes, CUstream stream, void** kernel_params, void** extra) {
  const Kernel& kernel = *reinterpret_cast<Kernel*>(f);
  require(kernel.gpu == current_gpu(), "a kernel runs in the context that loaded it");
  require(grid_dim_y * grid_dim_z * block_dim_y * block_dim_z == 1 && stream == nullptr && extra == nullptr,
          "the stand-in has one dimension and one stream");
  const std::size_t argument_bytes = stand_in::open(kernel).argument_bytes;
  if (grid_dim_x == 0 || grid_dim_x >= 1U << 31 || shared_mem_bytes > most_shared_bytes || argument_bytes > 4096)
    return CUDA_ERROR_INVALID_VALUE;
  std::span words(static_cast<const std::uint64_t*>(*kernel_params), argument_bytes / 8);
  Access access;
  if (kernel.has_indirect_argument)
    words = {reinterpret_cast<const std::uint64_t*>(words[0]), access.open(words[0]) / 8};
  for (const std::uint64_t word : words) access.open(word);
  run(kernel, grid_dim_x, block_dim_x, shared_mem_bytes, *kernel_params);
  return CUDA_SUCCESS;
}
