backcheck_library(harness
  src/audit/audit.cpp
  src/audit/cases.cpp
  src/audit/errors.cpp
  src/audit/inference.cpp
  src/audit/long_sums.cpp
  src/audit/outputs.cpp
  src/audit/probes.cpp
  src/audit/study.cpp
  src/data/case.cpp
  src/data/declarations.cpp
  src/data/float_format.cpp
  src/data/implementation.cpp
  src/data/operator.cpp
  src/data/registry.cpp
  src/data/settings.cpp
  src/data/sparse_argument.cpp
  src/data/tensor.cpp
  src/device/host_device.cpp
  src/diagnose/known_failures.cpp
  src/diagnose/pictures.cpp
  src/diagnose/symptoms.cpp
  src/diagnose/traits.cpp
  src/files/archive.cpp
  src/files/array_pattern.cpp
  src/files/case_file.cpp
  src/files/edge_header.cpp
  src/files/edge_layout.cpp
  src/files/edge_list.cpp
  src/files/entries.cpp
  src/files/fields.cpp
  src/files/foreign.cpp
  src/files/hosted_case.cpp
  src/files/inspection.cpp
  src/files/lines.cpp
  src/files/matrix_market.cpp
  src/files/node_ids.cpp
  src/files/npy.cpp
  src/files/npy_header.cpp
  src/files/npz.cpp
  src/files/output_file.cpp
  src/files/pattern.cpp
  src/files/scipy_npz.cpp
  src/files/smtx.cpp
  src/files/text_file.cpp
  src/generate/draw.cpp
  src/generate/graphs.cpp
  src/generate/matrices.cpp
  src/generate/shapes.cpp
  src/generate/values.cpp
  src/hosted/at_size.cpp
  src/hosted/audit.cpp
  src/hosted/generator.cpp
  src/hosted/host.cpp
  src/hosted/ladder.cpp
  src/hosted/operator.cpp
  src/hosted/schedule.cpp
  src/hosted/tester.cpp
  src/hosted/workloads.cpp
  src/judge/bad_indices.cpp
  src/judge/bounded.cpp
  src/judge/common_laws.cpp
  src/judge/conduct_probes.cpp
  src/judge/examiner.cpp
  src/judge/expectation.cpp
  src/judge/finite_differences.cpp
  src/judge/judge.cpp
  src/judge/laws.cpp
  src/judge/new_data.cpp
  src/plugins/adapt.cpp
  src/plugins/load.cpp
  src/run/arena.cpp
  src/run/awaiting.cpp
  src/run/captured_output.cpp
  src/run/cases.cpp
  src/run/crash_note.cpp
  src/run/executor.cpp
  src/run/float_mode.cpp
  src/run/guards.cpp
  src/run/job.cpp
  src/run/local_runner.cpp
  src/run/parallel.cpp
  src/run/patient_runner.cpp
  src/run/refill.cpp
  src/run/sanitizer.cpp
  src/run/saving.cpp
  src/run/scoreboard.cpp
  src/run/shrink.cpp
  src/run/subprocess.cpp
  src/run/tester.cpp
  src/run/triage.cpp
  src/run/verify.cpp
  src/run/wire.cpp
  src/run/worker.cpp
  src/run/worker_runner.cpp
  src/signature/case_form.cpp
  src/signature/copies.cpp
  src/signature/description.cpp
  src/signature/edits.cpp
  src/signature/expression.cpp
  src/signature/inputs.cpp
  src/signature/parser.cpp
  src/signature/signature.cpp
  src/signature/sizes.cpp
  src/signature/styles.cpp
  src/signature/syntax.cpp
  src/working/device_pool.cpp
  src/working/draw_recipe.cpp
  src/working/recipe.cpp
  src/working/resident_call.cpp)
backcheck_portable_sources(backcheck_harness src/working/sort.cu src/working/storage.cu)
target_include_directories(backcheck_harness PRIVATE src ../reports)
target_link_libraries(backcheck_harness
  PUBLIC backcheck::core backcheck::record rapidcheck
  PRIVATE backcheck_core_detail Eigen3::Eigen fmt::fmt PkgConfig::libzip Threads::Threads ZLIB::ZLIB)
target_link_libraries(backcheck_harness PRIVATE backcheck::plugin ${CMAKE_DL_LIBS})

if(BACKCHECK_HAS_CUDA)
  target_sources(backcheck_harness PRIVATE src/device/cuda_device.cu)
  target_link_libraries(backcheck_harness PRIVATE CUDA::cudart_static)
  # An object precedes every library in a link, so NVIDIA's are then not needed, and are dropped.
  add_library(backcheck_nvidia_libraries OBJECT src/device/nvidia_libraries.cpp)
  backcheck_defaults(backcheck_nvidia_libraries)
  target_include_directories(backcheck_nvidia_libraries PRIVATE include src)
  target_link_libraries(backcheck_nvidia_libraries PRIVATE
    backcheck::core backcheck::record rapidcheck CUDA::toolkit)
  add_dependencies(backcheck_harness backcheck_nvidia_libraries)
  target_link_libraries(backcheck_harness INTERFACE $<TARGET_OBJECTS:backcheck_nvidia_libraries>)
  target_link_options(backcheck_harness INTERFACE LINKER:--as-needed)
else()
  target_sources(backcheck_harness PRIVATE src/device/no_cuda_device.cpp)
endif()

add_subdirectory(testing)

backcheck_tests(harness
  SOURCES
    tests/crowding_test.cpp
    tests/decimal_test.cpp
    tests/edge_list_test.cpp
    tests/expectation_test.cpp
    tests/float_format_test.cpp
    tests/generators_test.cpp
    tests/memory_test.cpp
    tests/npz_test.cpp
    tests/pattern_test.cpp
    tests/run_test.cpp
    tests/sanitizer_test.cpp
  LIBRARIES backcheck::harness backcheck_testing)
if(BACKCHECK_TESTS)
  target_include_directories(harness_tests PRIVATE src)
endif()
if(BACKCHECK_TESTS AND BACKCHECK_HAS_CUDA)
  target_sources(harness_tests PRIVATE tests/nvidia_libraries_test.cpp)
  target_link_libraries(harness_tests PRIVATE CUDA::cublas CUDA::cusparse)
endif()
