# A parent's flags for loose arithmetic reach its own targets and none of ours. Works in SCRATCH.
file(REMOVE_RECURSE ${SCRATCH})
execute_process(
  COMMAND ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/loose -B ${SCRATCH} -G ${GENERATOR}
          -DCMAKE_BUILD_TYPE=Release -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
  COMMAND_ERROR_IS_FATAL ANY)

set(loose "-ffast-math|-Ofast|-ffinite|-funsafe|use_fast_math|ftz=true|prec-div false")
file(STRINGS ${SCRATCH}/compile_commands.json commands REGEX "\"command\":.*(${loose})")
list(LENGTH commands count)
if(NOT count EQUAL 1 OR NOT commands MATCHES own.dir)
  message(FATAL_ERROR "Only the parent's own file should have such flags: ${commands}")
endif()
