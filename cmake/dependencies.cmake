# Installed packages come first; a missing one is fetched at a pinned release.
include(FetchContent)

macro(backcheck_dependency package repository tag)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    message(STATUS "backcheck: ${package} is not installed (see scripts/setup); fetching ${tag}")
    FetchContent_Declare(${package} GIT_REPOSITORY ${repository} GIT_TAG ${tag} SYSTEM ${ARGN})
    FetchContent_MakeAvailable(${package})
  endif()
endmacro()

# Lets plain variables set the options of fetched projects.
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)

if(BACKCHECK_TOOLS)
  find_package(Threads REQUIRED)
  find_package(ZLIB REQUIRED)
  # Not through its CMake package, which on Debian fails unless libzip's programs are installed too.
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

  # Headers only: Eigen's own build would add its tests to ours.
  backcheck_dependency(Eigen3 https://gitlab.com/libeigen/eigen.git 3.4.0 SOURCE_SUBDIR Eigen)
  if(NOT TARGET Eigen3::Eigen)
    add_library(Eigen3::Eigen INTERFACE IMPORTED)
    target_include_directories(Eigen3::Eigen INTERFACE ${eigen3_SOURCE_DIR})
  endif()
  find_path(BACKCHECK_DLPACK_INCLUDE dlpack/dlpack.h)
  if(NOT BACKCHECK_DLPACK_INCLUDE)
    FetchContent_Declare(dlpack GIT_REPOSITORY https://github.com/dmlc/dlpack.git GIT_TAG v1.0
                         SOURCE_SUBDIR include)
    FetchContent_MakeAvailable(dlpack)
    set(BACKCHECK_DLPACK_INCLUDE ${dlpack_SOURCE_DIR}/include)
  endif()
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  set(FMT_INSTALL OFF)
  backcheck_dependency(benchmark https://github.com/google/benchmark.git v1.7.1)
  backcheck_dependency(CLI11 https://github.com/CLIUtils/CLI11.git v2.1.2)
  backcheck_dependency(fmt https://github.com/fmtlib/fmt.git 9.1.0)
  backcheck_dependency(nlohmann_json https://github.com/nlohmann/json.git v3.11.2)
  backcheck_dependency(rapidcheck https://github.com/emil-e/rapidcheck.git 08b5058)

  # Reports are filled in by Mustache, and each HTML one carries Chart.js and its licence.
  find_path(BACKCHECK_MUSTACHE mustache.hpp PATH_SUFFIXES kainjow)
  if(NOT BACKCHECK_MUSTACHE)
    backcheck_dependency(mustache https://github.com/kainjow/Mustache.git v4.1 SOURCE_SUBDIR none)
    set(BACKCHECK_MUSTACHE ${mustache_SOURCE_DIR})
  endif()
  find_file(BACKCHECK_CHART_JS share/javascript/chart.js/chart.min.js)
  find_file(BACKCHECK_CHART_JS_LICENCE share/doc/libjs-chart.js/copyright)
  if(NOT BACKCHECK_CHART_JS OR NOT BACKCHECK_CHART_JS_LICENCE)
    message(STATUS "backcheck: Chart.js is not installed (see scripts/setup); fetching v3.9.1")
    FetchContent_Declare(chart_js DOWNLOAD_EXTRACT_TIMESTAMP ON
      URL https://github.com/chartjs/Chart.js/releases/download/v3.9.1/chart.js-3.9.1.tgz)
    FetchContent_MakeAvailable(chart_js)
    set(BACKCHECK_CHART_JS ${chart_js_SOURCE_DIR}/dist/chart.min.js)
    set(BACKCHECK_CHART_JS_LICENCE ${chart_js_SOURCE_DIR}/LICENSE.md)
  endif()
endif()

if(BACKCHECK_TESTS)
  set(INSTALL_GTEST OFF)
  backcheck_dependency(GTest https://github.com/google/googletest.git release-1.12.1)
  enable_testing()
  include(GoogleTest)
endif()
