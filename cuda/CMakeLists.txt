backcheck_library(cuda
  src/blas/blas.cpp
  src/blas/context.cpp
  src/blas/faults.cpp
  src/blas/join_parts.cu
  src/blas/lt_problem.cpp
  src/segments/edge_routes.cu
  src/segments/finish_rows.cu
  src/segments/index_range.cu
  src/segments/small_sort.cu
  src/segments/sorted_edges.cu
  src/segments/tiling.cpp
  src/walk/extremes.cu
  src/walk/narrow.cu
  src/walk/planned_product.cpp
  src/walk/planned_rows.cu
  src/walk/schedule.cpp
  src/walk/value_routes.cu
  src/walk/wide.cu
  src/walk/winning.cu)
backcheck_family_sources(backcheck_cuda src/@/*.cpp src/@/*.cu)
# The static runtime lets a program start on a machine with no driver.
target_link_libraries(backcheck_cuda
  PUBLIC backcheck::core CUDA::cudart_static
  PRIVATE $<BUILD_INTERFACE:backcheck_cuda_detail> CUDA::cublas CUDA::cublasLt)

if(BACKCHECK_COVERAGE)
  target_compile_options(backcheck_cuda PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:--coverage -O0> $<$<COMPILE_LANGUAGE:CUDA>:-O0 -Xcompiler=--coverage>)
  target_sources(backcheck_cuda PRIVATE tests/launch_log.cpp)
  target_link_options(backcheck_cuda INTERFACE --coverage LINKER:--wrap=cudaLaunchKernelExC)
endif()

add_library(backcheck_cuda_detail INTERFACE)
target_include_directories(backcheck_cuda_detail INTERFACE src)
target_link_libraries(backcheck_cuda_detail INTERFACE backcheck_core_detail)

add_subdirectory(baseline)

backcheck_tests(cuda
  SOURCES
    tests/addmm_dispatch_test.cpp
    tests/addmm_test.cpp
    tests/bad_indices_test.cpp
    tests/blas_test.cpp
    tests/cvm_test.cpp
    tests/dispatch_test.cpp
    tests/graph_attention_test.cpp
    tests/message_passing_test.cpp
    tests/shared_plan_test.cpp
    tests/sparse_dense_test.cpp
    tests/sparse_schedule_test.cpp
    tests/sparse_sparse_dispatch_test.cpp
    tests/sparse_sparse_heavy_rows_test.cpp
    tests/sparse_sparse_test.cpp
    tests/thor_test.cpp
    tests/tiling_test.cpp
  LIBRARIES backcheck::cuda backcheck::cuda_baseline backcheck_cuda_detail)

if(BACKCHECK_TESTS)
  add_executable(library_example ${PROJECT_SOURCE_DIR}/examples/library/gradient.cpp)
  backcheck_defaults(library_example)
  target_link_libraries(library_example PRIVATE backcheck::cuda)
  add_test(NAME cuda.library_example COMMAND library_example)
  set_tests_properties(cuda.library_example PROPERTIES
    PASS_REGULAR_EXPRESSION "x_grad = 2, 43" SKIP_REGULAR_EXPRESSION "cudaMalloc failed")
endif()
