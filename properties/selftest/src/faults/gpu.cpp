// Faults of races, streams and memory, on a real GPU. Stray writes stay inside the guard bands.
#include <backcheck/core/error.hpp>

#include "faults/gpu_kernels.hpp"
#include "faults/planter.hpp"

namespace backcheck::selftest {
namespace {

constexpr const char* kCvm = "cvm_grad";
constexpr const char* kProduct = "matmul_coo_dense";

cudaStream_t stream_of(const Call& call) { return static_cast<cudaStream_t>(call.stream); }

void require(cudaError_t status) {
  if (status != cudaSuccess) throw DeviceError(cudaGetErrorString(status));
}

void clear(std::span<std::byte> bytes, const Call& call) {
  if (!bytes.empty()) require(cudaMemsetAsync(bytes.data(), 0, bytes.size(), stream_of(call)));
}

void stores_a_whole_vector(Call& call, const Kernel& correct) {
  constexpr std::uintptr_t kVector = 16;
  correct(call);
  const std::span<std::byte> x_grad = bytes_of(call.outputs.at("x_grad"));
  if (x_grad.empty()) return;
  std::byte* const end = x_grad.data() + x_grad.size();
  clear({end, -reinterpret_cast<std::uintptr_t>(end) % kVector}, call);
}

void loads_a_whole_word(Call& call, const Kernel& correct) {
  correct(call);
  const std::span<std::byte> out_grad = bytes_of(call.input("out_grad"));
  if (!out_grad.empty()) load_word_at(&out_grad.back(), stream_of(call));
}

void clears_its_input(Call& call, const Kernel& correct) {
  correct(call);
  if (call.inputs.contains("lod")) clear(bytes_of(call.input("cvm")), call);
}

/// Only float64 is done again, since a GPU's float32 atomics also flush subnormals.
void scatter_again(const Call& call, const Kernel& correct, bool is_atomic) {
  correct(call);
  const TensorView& indices = call.input("x.indices");
  const MutableTensorView& out = call.outputs.at("out");
  if (out.dtype != DType::float64 || out.shape.rank() != 2) return;
  clear(bytes_of(out), call);
  scatter_terms({indices.data, indices.dtype == DType::int64,
                 static_cast<const double*>(call.input("x.values").data),
                 static_cast<const double*>(call.input("y").data), static_cast<double*>(out.data),
                 indices.shape[1], out.shape[1]},
                is_atomic, stream_of(call));
}

void adds_without_atomics(Call& call, const Kernel& correct) {
  scatter_again(call, correct, false);
}

void adds_in_any_order(Call& call, const Kernel& correct) { scatter_again(call, correct, true); }

void misses_a_barrier(Call& call, const Kernel& correct) {
  correct(call);
  restage_without_a_barrier(bytes_of(call.outputs.at("x_grad")), stream_of(call));
}

/// Whatever follows on the caller's stream waits for it, so only a race with the inputs'
/// upload shows the fault. Graph capture, which would refuse it outright, is waived.
void uses_the_default_stream(Call& call, const Kernel& correct) {
  cudaStream_t given = stream_of(call);
  call.stream = nullptr;
  correct(call);
  cudaEvent_t done = nullptr;
  require(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
  cudaEventRecord(done, nullptr);
  const cudaError_t status = cudaStreamWaitEvent(given, done);
  cudaEventDestroy(done);
  require(status);
}

void reads_a_size_back(Call& call, const Kernel& correct) {
  if (const auto lod = call.optional_input("lod")) {
    std::int64_t rows = 0;
    const std::span<std::byte> last = bytes_of(*lod).last(size_of(lod->dtype));
    require(
        cudaMemcpyAsync(&rows, last.data(), last.size(), cudaMemcpyDeviceToHost, stream_of(call)));
    require(cudaStreamSynchronize(stream_of(call)));
  }
  correct(call);
}

void shares_its_scratch(Call& call, const Kernel& correct) {
  static const std::span<std::byte> staging = staging_buffer();
  TensorView& out_grad = call.inputs.at("out_grad");
  const std::span<std::byte> given = bytes_of(out_grad);
  if (!given.empty() && given.size() <= staging.size()) {
    require(cudaMemcpyAsync(staging.data(), given.data(), given.size(), cudaMemcpyDeviceToDevice,
                            stream_of(call)));
    linger(stream_of(call));
    out_grad.data = staging.data();
  }
  correct(call);
}

}  // namespace

void plant_on_gpu(Planter& p) {
  p.on_gpu({34, kCvm, "gpu-stores-a-whole-vector", "the last store is filled up to 16 bytes"},
           stores_a_whole_vector);
  p.on_gpu({52, kCvm, "gpu-loads-a-whole-word", "two bytes past the end are read and dropped"},
           loads_a_whole_word)
      .needs_sanitizer = true;
  p.on_gpu({55, kCvm, "gpu-clears-its-input", "with a lod, cvm is left as zeros"},
           clears_its_input);
  p.on_gpu({57, kProduct, "gpu-adds-without-atomics", "threads add into one row at once"},
           adds_without_atomics);
  p.on_gpu({58, kProduct, "gpu-adds-in-any-order", "atomics, though declared deterministic"},
           adds_in_any_order);
  p.on_gpu({59, kCvm, "gpu-misses-a-barrier", "a warp reads shared memory that another fills"},
           misses_a_barrier);
  p.on_gpu({60, kCvm, "gpu-uses-the-default-stream", "it does not wait for the caller's stream"},
           uses_the_default_stream, {.no_capture = true});
  p.on_gpu({61, kCvm, "gpu-reads-a-size-back", "the host waits for lod's last offset"},
           reads_a_size_back);
  p.on_gpu({62, kCvm, "gpu-shares-its-scratch", "all streams stage out_grad in one buffer"},
           shares_its_scratch);
}

}  // namespace backcheck::selftest
