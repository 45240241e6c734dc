#include <algorithm>

#include <cuda_runtime.h>

#include <backcheck/core/error.hpp>

#include "device/backends.hpp"

namespace backcheck::harness {
namespace {

// Long enough for the host to enqueue any launch that we time.
constexpr long long kHoldCycles = 1'000'000;

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would be blamed for it
  throw DeviceError(std::string(action) + ": " + cudaGetErrorString(status));
}

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

__global__ void gather_rows(std::byte* to, const std::byte* from, const std::int64_t* rows,
                            std::size_t row_bytes) {
  for (std::size_t i = threadIdx.x; i < row_bytes; i += blockDim.x) {
    to[blockIdx.x * row_bytes + i] = from[rows[blockIdx.x] * row_bytes + i];
  }
}

__global__ void planted_read(volatile std::byte* memory, std::size_t at) { memory[0] = memory[at]; }

__global__ void planted_race(std::byte* memory) {
  __shared__ volatile int shared;
  shared = static_cast<int>(threadIdx.x);
  memory[threadIdx.x] = static_cast<std::byte>(shared);
}

/// `lanes` leaves out the one lane that calls.
__global__ void planted_barrier(unsigned lanes) { __syncwarp(lanes); }

class CudaDevice : public Device {
 public:
  explicit CudaDevice(int ordinal) : ordinal_(ordinal) {
    check(cudaSetDevice(ordinal), "opening the GPU");
    check(cudaDeviceGetAttribute(&l2_bytes_, cudaDevAttrL2CacheSize, ordinal), "reading L2's size");
    // It does not wait for the default stream, so work that strays there is out of order.
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "making a stream");
    check(cudaEventCreate(&start_), "making an event");
    check(cudaEventCreate(&stop_), "making an event");
  }

  ~CudaDevice() override {
    cudaEventDestroy(stop_);
    cudaEventDestroy(start_);
    cudaStreamDestroy(stream_);
  }

  DeviceKind kind() const override { return DeviceKind::cuda; }
  void* stream() const override { return stream_; }

  MemoryUse memory_use() const override {
    MemoryUse use{};
    check(cudaMemGetInfo(&use.free, &use.total), "reading the GPU's free memory");
    return use;
  }

  DeviceMemory allocate(std::size_t bytes) override {
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes),
          ("allocating " + std::to_string(bytes) + " bytes on the GPU").c_str());
    return {static_cast<std::byte*>(memory), cudaFree};
  }

  void upload(std::byte* to, std::span<const std::byte> from) override {
    transfer(to, from.data(), from.size(), cudaMemcpyHostToDevice);
  }
  void download(std::span<std::byte> to, const std::byte* from) override {
    transfer(to.data(), from, to.size(), cudaMemcpyDeviceToHost);
    synchronize();
  }
  void copy(std::byte* to, const std::byte* from, std::size_t bytes) override {
    transfer(to, from, bytes, cudaMemcpyDeviceToDevice);
  }
  void fill(std::byte* to, std::byte value, std::size_t bytes) override {
    if (bytes > 0) check(cudaMemsetAsync(to, static_cast<int>(value), bytes, stream_), "filling");
  }

  void download_rows(std::span<std::byte> to, const std::byte* from,
                     std::span<const std::int64_t> rows) override {
    if (to.empty()) return;
    const DeviceMemory list = allocate(rows.size_bytes());
    const DeviceMemory gathered = allocate(to.size());
    upload(list.get(), std::as_bytes(rows));
    gather_rows<<<static_cast<unsigned>(rows.size()), 128, 0, stream_>>>(
        gathered.get(), from, reinterpret_cast<const std::int64_t*>(list.get()),
        to.size() / rows.size());
    check(cudaGetLastError(), "gathering rows");
    download(to, gathered.get());
  }

  void synchronize() override { check(cudaStreamSynchronize(stream_), "running on the GPU"); }

  void hold_stream() override { spin<<<1, 1, 0, stream_>>>(kHoldCycles); }
  void attach_thread() override { check(cudaSetDevice(ordinal_), "opening the GPU"); }

  void plant_fault(const std::string& tool) override {
    const DeviceMemory memory = allocate(kPlantedBytes);
    if (tool == "racecheck") {
      planted_race<<<1, 64, 0, stream_>>>(memory.get());
    } else if (tool == "synccheck") {
      planted_barrier<<<1, 1, 0, stream_>>>(0);
    } else {
      planted_read<<<1, 1, 0, stream_>>>(memory.get(), tool == "memcheck" ? kPlantedBytes : 1);
    }
    cudaStreamSynchronize(stream_);  // the tool may end the context
  }

  std::optional<std::string> run_captured(const Launch& launch) override {
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal), "starting a capture");
    std::optional<std::string> refusal;
    try {
      launch();
    } catch (const std::exception& error) {
      refusal = error.what();
    }
    cudaGraph_t captured = nullptr;
    const cudaError_t status = cudaStreamEndCapture(stream_, &captured);
    const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> graph(captured,
                                                                         cudaGraphDestroy);
    if (refusal || status != cudaSuccess) {
      cudaGetLastError();
      return refusal.value_or(cudaGetErrorString(status));
    }
    cudaGraphExec_t instance = nullptr;
    check(cudaGraphInstantiate(&instance, graph.get()), "instantiating a graph");
    const std::unique_ptr<CUgraphExec_st, decltype(&cudaGraphExecDestroy)> owner(
        instance, cudaGraphExecDestroy);
    check(cudaGraphLaunch(instance, stream_), "launching a graph");
    synchronize();
    return std::nullopt;
  }

  double time(const Launch& launch) override {
    const std::size_t flush_bytes = 4 * static_cast<std::size_t>(l2_bytes_);
    if (!flush_) flush_ = allocate(flush_bytes);
    fill(flush_.get(), std::byte{0}, flush_bytes);
    hold_stream();
    check(cudaEventRecord(start_, stream_), "starting the timer");
    launch();
    check(cudaEventRecord(stop_, stream_), "stopping the timer");
    synchronize();
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_, stop_), "reading the timer");
    return 1000.0 * milliseconds;
  }

 private:
  void transfer(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
    if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, kind, stream_), "copying");
  }

  int ordinal_;
  int l2_bytes_ = 0;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t start_ = nullptr;
  cudaEvent_t stop_ = nullptr;
  DeviceMemory flush_;
};

}  // namespace

GpuInfo find_gpu(int ordinal) {
  int driver = 0;
  int count = 0;
  cudaDeviceProp properties{};
  cudaDriverGetVersion(&driver);
  if (driver == 0) return {.why_absent = "no NVIDIA driver is installed"};
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    return {.why_absent = cudaGetErrorString(status)};
  }
  if (ordinal >= count || cudaGetDeviceProperties(&properties, ordinal) != cudaSuccess) {
    return {.why_absent = "there is no GPU " + std::to_string(ordinal) + " among the " +
                          std::to_string(count) + " here"};
  }
  if (properties.major < 8) {
    return {.why_absent = std::string(properties.name) + " is older than sm_80"};
  }
  return {properties.name, "", version_text(driver), version_text(CUDART_VERSION),
          static_cast<std::int64_t>(properties.totalGlobalMem)};
}

std::unique_ptr<Device> open_cuda_device(int ordinal) {
  return std::make_unique<CudaDevice>(ordinal);
}

}  // namespace backcheck::harness
