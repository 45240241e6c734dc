#include "sparse_matmul/sparse_sparse/sorted_rows.cuh"

namespace backcheck::gpu::sparse_sparse {

void count_sorted_rows(int bin, const Work& work, LaunchChain& chain) {
  launch_sorted_rows<NoValue>(bin, work, chain);
}

void write_sorted_rows(int bin, const Work& work, DType dtype, LaunchChain& chain) {
  with_value_type(dtype,
                  [&]<class T>(std::type_identity<T>) { launch_sorted_rows<T>(bin, work, chain); });
}

}  // namespace backcheck::gpu::sparse_sparse
