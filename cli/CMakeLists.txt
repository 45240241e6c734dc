add_executable(backcheck
  src/audit.cpp
  src/bench.cpp
  src/check.cpp
  src/command_line.cpp
  src/compare.cpp
  src/inspect.cpp
  src/list.cpp
  src/main.cpp
  src/merge.cpp
  src/nightly.cpp
  src/replay.cpp
  src/report.cpp
  src/run.cpp
  src/selftest.cpp
  src/selftest_in_python.cpp
  src/shared_flags.cpp
  src/verify.cpp)
backcheck_defaults(backcheck)
target_compile_definitions(backcheck PRIVATE BACKCHECK_VERSION="${PROJECT_VERSION}")
target_link_libraries(backcheck PRIVATE
  backcheck::campaign backcheck::properties backcheck::selftest backcheck_core_detail
  CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

file(RELATIVE_PATH libraries_from_program /${CMAKE_INSTALL_BINDIR} /${CMAKE_INSTALL_LIBDIR})
set_target_properties(backcheck PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR}
  INSTALL_RPATH $ORIGIN/${libraries_from_program})
install(TARGETS backcheck)
# The libraries that a bare GPU host may lack travel with the program.
install(CODE "
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES $<TARGET_FILE:backcheck>
       RESOLVED_DEPENDENCIES_VAR libraries
       PRE_INCLUDE_REGEXES ^libbenchmark ^libfmt ^librapidcheck ^libzip PRE_EXCLUDE_REGEXES .)
  if(libraries)
    file(INSTALL \${libraries} DESTINATION \${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_LIBDIR}
         FOLLOW_SYMLINK_CHAIN)
  endif()")

if(BACKCHECK_TESTS)
  # scripts/setup makes this environment.
  set(BACKCHECK_TEST_PYTHON ${PROJECT_SOURCE_DIR}/build/venv/bin/python
      CACHE FILEPATH "A Python with NumPy and pytest")
  add_test(NAME cli.end_to_end
           COMMAND ${BACKCHECK_TEST_PYTHON} -B -m pytest -q -p no:cacheprovider
                   ${CMAKE_CURRENT_SOURCE_DIR}/tests)
  set_tests_properties(cli.end_to_end PROPERTIES COST 1000
                       ENVIRONMENT BACKCHECK=$<TARGET_FILE:backcheck>)
endif()
