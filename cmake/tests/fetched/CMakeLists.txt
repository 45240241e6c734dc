# A dependency with the habits of the real ones: an old CMake, a plain archive, and install rules.
cmake_minimum_required(VERSION 3.1)
project(fetched C)
option(FETCHED_TESTS "Needs what is not there" ON)
if(FETCHED_TESTS)
  message(FATAL_ERROR "The option was not set from outside")
endif()
add_library(fetched fetched.c)
install(TARGETS fetched DESTINATION lib)
