# The native side of backcheck.torch. It includes the kernels and the references, never the harness.
target_sources(backcheck_python PRIVATE autograd.cpp call.cpp kernels.cpp plans.cpp tensors.cpp)
backcheck_family_sources(backcheck_python @/binding.cpp)
target_include_directories(backcheck_python PRIVATE .)
target_link_libraries(backcheck_python PRIVATE backcheck::reference backcheck_families)
if(BACKCHECK_HAS_CUDA)
  backcheck_family_sources(backcheck_python @/cuda.cpp)
  target_compile_definitions(backcheck_python PRIVATE BACKCHECK_HAS_CUDA)
endif()
