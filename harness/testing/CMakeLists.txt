# Helpers for the tests of this folder and of those above it.
add_library(backcheck_testing INTERFACE)
target_include_directories(backcheck_testing INTERFACE include)
target_compile_definitions(backcheck_testing INTERFACE BACKCHECK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
