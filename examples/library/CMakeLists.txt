# Uses the kernels alone: this needs the CUDA Toolkit and none of the harness's dependencies.
cmake_minimum_required(VERSION 3.25)
project(backcheck_example LANGUAGES CXX)

add_subdirectory(../.. backcheck)
add_executable(gradient gradient.cpp)
target_link_libraries(gradient PRIVATE backcheck::cuda)
