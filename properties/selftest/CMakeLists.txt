backcheck_library(selftest
  src/catalog.cpp
  src/edges.cpp
  src/faults/addmm.cpp
  src/faults/cvm.cpp
  src/faults/large_sizes.cpp
  src/faults/message_passing.cpp
  src/faults/message_passing_grad.cpp
  src/faults/planter.cpp
  src/faults/sparse_matmul.cpp
  src/faults/thor.cpp
  src/host.cpp
  src/hunt.cpp
  src/variants/addmm.cpp
  src/variants/calculator.cpp
  src/variants/cvm.cpp
  src/variants/message_passing.cpp
  src/variants/sparse_matmul.cpp
  src/variants/thor.cpp
  src/variants/variants.cpp)
target_include_directories(backcheck_selftest PRIVATE src ../src)
target_link_libraries(backcheck_selftest
  PUBLIC backcheck::properties
  PRIVATE backcheck::reference backcheck_core_detail Threads::Threads)

if(BACKCHECK_HAS_CUDA)
  target_sources(backcheck_selftest PRIVATE src/faults/gpu.cpp src/faults/gpu_kernels.cu)
  target_link_libraries(backcheck_selftest PRIVATE CUDA::cudart_static)
else()
  target_sources(backcheck_selftest PRIVATE src/faults/no_cuda.cpp)
endif()
