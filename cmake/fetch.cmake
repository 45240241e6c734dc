# Takes an installed package, or else builds a pinned release of it as a part of this project.
include(FetchContent)

# backcheck_fetch(NAME REPOSITORY TAG [FetchContent_Declare's options...]) sets name_SOURCE_DIR.
function(backcheck_fetch package repository tag)
  message(STATUS "backcheck: ${package} is not installed (see scripts/setup); fetching ${tag}")
  # Lets plain variables set its options.
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  # CMake 4 refuses the older versions that some of these releases ask for.
  set(CMAKE_POLICY_VERSION_MINIMUM 3.5)
  # Its archives go into our shared libraries.
  set(BUILD_SHARED_LIBS OFF)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  # SYSTEM comes first: CMake 3.25.1 takes it for a further value of the option before it.
  FetchContent_Declare(${package} SYSTEM GIT_REPOSITORY ${repository} GIT_TAG ${tag} ${ARGN})
  FetchContent_MakeAvailable(${package})

  FetchContent_GetProperties(${package} SOURCE_DIR source)
  get_directory_property(folders SUBDIRECTORIES)
  if(source IN_LIST folders)
    # Only what we link is built, and none of it is installed.
    set_property(DIRECTORY ${source} PROPERTY EXCLUDE_FROM_ALL ON)
  endif()
  string(TOLOWER ${package} name)
  set(${name}_SOURCE_DIR ${source} PARENT_SCOPE)
endfunction()

# A macro, so that what find_package sets stays in force.
macro(backcheck_dependency package)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    backcheck_fetch(${package} ${ARGN})
  endif()
endmacro()
