backcheck_library(cuda_baseline
  src/addmm.cpp
  src/cvm.cu
  src/message_passing.cu
  src/sparse_dense/copies.cu
  src/sparse_dense/entry.cpp
  src/sparse_dense/operands.cpp
  src/sparse_dense/products.cpp
  src/sparse_dense/race.cpp
  src/sparse_sparse.cu
  src/spgemm.cpp
  src/spgemm_reuse.cpp
  src/thor.cpp
  src/thor_restage.cu)
target_link_libraries(backcheck_cuda_baseline
  PUBLIC backcheck::cuda
  PRIVATE backcheck_cuda_detail CUDA::cublas CUDA::cusparse)
target_compile_options(backcheck_cuda_baseline PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
