# A project that asks for loose arithmetic in each usual way, and then adds ours.
cmake_minimum_required(VERSION 3.25)
project(loose CXX)
set(CMAKE_CXX_FLAGS -ffast-math)
set(CMAKE_CXX_FLAGS_RELEASE -Ofast)
set(CMAKE_CUDA_FLAGS "--use_fast_math -Xcompiler -ffinite-math-only -prec-div false")
add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-ftz=true> -funsafe-math-optimizations)
add_subdirectory(../../.. backcheck)
add_library(own OBJECT ../../../core/src/dtype.cpp)
