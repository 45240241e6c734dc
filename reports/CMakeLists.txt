add_subdirectory(record)

add_custom_target(backcheck_commit BYPRODUCTS commit.c VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/commit.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/cmake/commit.cmake)

include(cmake/embed.cmake)
set(templates ${CMAKE_CURRENT_SOURCE_DIR}/templates)
backcheck_embed(${CMAKE_CURRENT_BINARY_DIR}/embedded.c
  backcheck_html ${templates}/report.html
  backcheck_markdown ${templates}/report.md
  backcheck_css ${templates}/report.css
  backcheck_script ${templates}/report.js
  backcheck_chart_js ${BACKCHECK_CHART_JS}
  backcheck_chart_js_licence ${BACKCHECK_CHART_JS_LICENCE})

backcheck_library(reports
  ${CMAKE_CURRENT_BINARY_DIR}/commit.c
  ${CMAKE_CURRENT_BINARY_DIR}/embedded.c
  src/audit_text.cpp
  src/compare.cpp
  src/comparison_text.cpp
  src/coverage_text.cpp
  src/csv.cpp
  src/junit.cpp
  src/losses.cpp
  src/measurement_text.cpp
  src/merge.cpp
  src/numbers.cpp
  src/outcomes.cpp
  src/outline.cpp
  src/page/accuracy.cpp
  src/page/documents.cpp
  src/page/page.cpp
  src/page/speed.cpp
  src/page/trends.cpp
  src/provenance.cpp
  src/verification_text.cpp)
target_include_directories(backcheck_reports PRIVATE src record/src)
target_include_directories(backcheck_reports SYSTEM PRIVATE ${BACKCHECK_MUSTACHE})
add_dependencies(backcheck_reports backcheck_commit)
target_link_libraries(backcheck_reports PUBLIC backcheck::record PRIVATE fmt::fmt)
if(NOT Eigen3_VERSION)
  set(Eigen3_VERSION "as fetched")
endif()
set_property(SOURCE src/provenance.cpp PROPERTY COMPILE_DEFINITIONS
  BACKCHECK_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
  BACKCHECK_EIGEN_VERSION="${Eigen3_VERSION}")

backcheck_tests(reports
  SOURCES tests/record_test.cpp tests/render_test.cpp
  LIBRARIES backcheck::reports)
set_property(SOURCE tests/record_test.cpp PROPERTY COMPILE_DEFINITIONS
  BACKCHECK_SAVED_RECORD="${CMAKE_CURRENT_SOURCE_DIR}/tests/saved/record-format-1.json")
