# A fetched dependency links into a shared library, and is not installed with it. Works in SCRATCH.
function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${SCRATCH} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${SCRATCH})
file(COPY ${CMAKE_CURRENT_LIST_DIR}/fetched DESTINATION ${SCRATCH})
set(git git -C fetched -c user.name=test -c user.email= -c commit.gpgSign=false -c tag.gpgSign=false)
run(${git} init --quiet)
run(${git} add .)
run(${git} commit --quiet --message Release)
run(${git} tag v1)

run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/user -B build -G ${GENERATOR}
    -DREPOSITORY=${SCRATCH}/fetched)
run(${CMAKE_COMMAND} --build build)
run(${CMAKE_COMMAND} --install build --prefix installed)
file(GLOB_RECURSE installed RELATIVE ${SCRATCH}/installed ${SCRATCH}/installed/*)
if(NOT installed STREQUAL lib/libuser.so)
  message(FATAL_ERROR "Installed ${installed}, not lib/libuser.so alone")
endif()
