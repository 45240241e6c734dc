backcheck_library(bench
  src/bench.cpp
  src/ceilings.cpp
  src/contender.cpp
  src/drawn.cpp
  src/graphs.cpp
  src/hosted.cpp
  src/in_workers.cpp
  src/large/attempt.cpp
  src/large/large.cpp
  src/peers.cpp
  src/resident.cpp
  src/sample_judge.cpp
  src/slice.cpp
  src/turns.cpp
  src/workload.cpp)
backcheck_family_sources(backcheck_bench src/@/*.cpp)
target_include_directories(backcheck_bench PRIVATE src)
target_link_libraries(backcheck_bench
  PUBLIC backcheck::harness backcheck_families
  PRIVATE backcheck::reports benchmark::benchmark fmt::fmt nlohmann_json::nlohmann_json)

# The scripts lie at the same place relative to the program, built or installed.
set(peers_folder ${CMAKE_INSTALL_DATADIR}/backcheck/peers)
file(RELATIVE_PATH peers_from_program /${CMAKE_INSTALL_BINDIR} /${peers_folder})
target_compile_definitions(backcheck_bench
  PRIVATE BACKCHECK_PEERS_FROM_PROGRAM="${peers_from_program}")
file(GLOB scripts CONFIGURE_DEPENDS peers/*.py drawn/rows.py)
foreach(script ${scripts})
  cmake_path(GET script FILENAME name)
  configure_file(${script} ${PROJECT_BINARY_DIR}/${peers_folder}/${name} COPYONLY)
endforeach()
set(families_script ${PROJECT_BINARY_DIR}/${peers_folder}/families.py)
file(CONFIGURE OUTPUT ${families_script} CONTENT "FAMILIES = '${BACKCHECK_FAMILIES}'.split(';')\n")
install(FILES ${scripts} ${families_script} DESTINATION ${peers_folder})

backcheck_tests(bench
  SOURCES tests/bench_test.cpp tests/large_test.cpp
  LIBRARIES backcheck::bench backcheck::properties backcheck_testing)
if(BACKCHECK_TESTS)
  target_include_directories(bench_tests PRIVATE src)
endif()
