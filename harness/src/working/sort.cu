// A merge sort, since the kernels that are judged use radix sorts.
#ifdef __CUDACC__
#include <cub/device/device_merge_sort.cuh>
#endif

#include <backcheck/harness/portable.cuh>

namespace backcheck::harness {

void sort([[maybe_unused]] DevicePool& pool, std::uint64_t* keys, std::int64_t count) {
#ifdef __CUDACC__
  if (pool.device().kind() == DeviceKind::cuda && count > 0) {
    std::size_t bytes = 0;
    const auto run = [&](void* scratch) {
      check_cuda(cub::DeviceMergeSort::SortKeys(scratch, bytes, keys, static_cast<int>(count),
                                                std::less<>(),
                                                static_cast<cudaStream_t>(pool.device().stream())));
    };
    run(nullptr);
    return run(pool.take<std::byte>(static_cast<std::int64_t>(bytes)));
  }
#endif
  std::sort(keys, keys + count);
}

}  // namespace backcheck::harness
