# The presets compile mostly the same files, so with ccache each is compiled once. The quick
# build shares none, and would only pay for preprocessing each file twice.
find_program(BACKCHECK_CCACHE ccache)
if(PROJECT_IS_TOP_LEVEL AND BACKCHECK_CCACHE AND NOT BACKCHECK_QUICK
   AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${BACKCHECK_CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()
