#include <cub/device/device_scan.cuh>

#include "common/status.hpp"
#include "sparse_matmul/sparse_sparse/prefix_sums.hpp"

namespace backcheck::gpu::sparse_sparse {

template <class Count>
PrefixSums<Count> PrefixSums<Count>::carve(Carver& memory, std::int64_t count) {
  Count* data = memory.take<Count>(count + 1);
  std::size_t bytes = 0;
  check_nothing_is_pending();  // which CUB would report as a bad device
  check_status(cub::DeviceScan::ExclusiveSum(nullptr, bytes, data, data, count + 1),
               "sizing a scan");
  return {data, count, {memory.take<std::byte>(bytes), bytes}};
}

template <class Count>
void PrefixSums<Count>::scan(cudaStream_t stream) const {
  std::size_t bytes = scratch.size;
  check_status(cub::DeviceScan::ExclusiveSum(scratch.data, bytes, data, data, count + 1, stream),
               "scanning");
}

template struct PrefixSums<int>;
template struct PrefixSums<std::int64_t>;

}  // namespace backcheck::gpu::sparse_sparse
