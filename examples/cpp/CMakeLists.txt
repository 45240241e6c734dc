cmake_minimum_required(VERSION 3.25)
project(backcheck_examples LANGUAGES CXX)

if(NOT TARGET backcheck::verify)
  find_package(backcheck REQUIRED)
  find_package(GTest REQUIRED)
  enable_testing()
endif()
set(CMAKE_CXX_STANDARD 20)

add_library(message_plugin MODULE message_plugin.cpp)
target_link_libraries(message_plugin PRIVATE backcheck::plugin)

add_executable(rms_norm_test rms_norm_test.cpp)
target_link_libraries(rms_norm_test PRIVATE backcheck::verify GTest::gtest_main)
add_test(NAME examples.rms_norm COMMAND rms_norm_test)

if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  add_library(cvm_plugin MODULE cvm_plugin.cu)
  set_target_properties(cvm_plugin PROPERTIES CUDA_STANDARD 20)
  target_link_libraries(cvm_plugin PRIVATE backcheck::plugin)
endif()
