# backcheck._native: for a wheel, and in any other build once scripts/setup has installed nanobind.
if(NOT SKBUILD)
  set(Python_EXECUTABLE ${BACKCHECK_TEST_PYTHON})
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT nanobind_ROOT)
    message(STATUS "backcheck: building without the Python module")
    return()
  endif()
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind 3 CONFIG REQUIRED)

# With nanobind's backend as a package of its own, one module serves every Python from 3.10 on.
nanobind_add_module(backcheck_python BACKEND_MODULE nanobind_backend BACKEND_PYPI nanobind_backend
  NOMINSIZE NB_SUPPRESS_WARNINGS
  src/commands.cpp
  src/held_call.cpp
  src/hosted.cpp
  src/module.cpp
  src/subject.cpp)
backcheck_defaults(backcheck_python)
add_subdirectory(src/torch)
target_compile_definitions(backcheck_python PRIVATE BACKCHECK_VERSION="${PROJECT_VERSION}")
target_link_libraries(backcheck_python PRIVATE
  backcheck::campaign backcheck::properties backcheck_core_detail)
# Debian's RapidCheck archive is compiled for programs, which assume that nothing can replace their
# symbols. With the archives' symbols hidden that holds here too, and the linker checks that it does.
target_link_options(backcheck_python PRIVATE LINKER:--exclude-libs,ALL)

set(package ${CMAKE_CURRENT_BINARY_DIR}/backcheck)
set(search_path $ORIGIN/${CMAKE_INSTALL_LIBDIR})
if(BACKCHECK_HAS_CUDA)
  target_sources(backcheck_python PRIVATE src/cuda_stream.cpp)
  target_link_libraries(backcheck_python PRIVATE backcheck::cuda CUDA::cudart_static)
  # cuBLAS and cuSPARSE are looked for where PyTorch's wheels put them.
  foreach(folder cu${CUDAToolkit_VERSION_MAJOR} cublas cusparse)
    list(APPEND search_path $ORIGIN/../nvidia/${folder}/lib)
    if(SKBUILD)
      set_property(TARGET backcheck APPEND PROPERTY INSTALL_RPATH $ORIGIN/../../nvidia/${folder}/lib)
    endif()
  endforeach()
else()
  target_sources(backcheck_python PRIVATE src/no_cuda_stream.cpp)
endif()
set_target_properties(backcheck_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "${search_path}")

# Python would import a module that was built for its own ABI before this one.
file(GLOB shadowing ${package}/_native.cpython-*.so)
if(shadowing)
  file(REMOVE ${shadowing})
endif()

if(SKBUILD)
  install(TARGETS backcheck_python LIBRARY DESTINATION .)
  return()
endif()

# Links make the build folder a package laid out as the wheel is, with edits in force at once.
file(GLOB entries CONFIGURE_DEPENDS LIST_DIRECTORIES true backcheck/*)
list(FILTER entries EXCLUDE REGEX __pycache__$)
file(MAKE_DIRECTORY ${package})
foreach(entry ${entries} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/share)
  cmake_path(GET entry FILENAME name)
  file(CREATE_LINK ${entry} ${package}/${name} SYMBOLIC)
endforeach()
add_dependencies(backcheck_python backcheck)

# Three processes, since some tests mostly wait for a hang.
add_test(NAME python.package
         COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider -n 3
                 ${CMAKE_CURRENT_SOURCE_DIR}/tests)
set_tests_properties(python.package PROPERTIES COST 2000
  ENVIRONMENT "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR};OMP_NUM_THREADS=1")
