# Undoes the flags for loose arithmetic that a parent project or the environment may have set. The
# judge must see NaN and subnormals, and the kernels promise to keep them.

# Each flag becomes its opposite, since it may be the argument of another, such as -Xcompiler.
function(backcheck_make_strict variable)
  set(flags "${${variable}}")
  string(REGEX REPLACE "-f(fast-math|finite-math-only|unsafe-math-optimizations)" "-fno-\\1"
         flags "${flags}")
  string(REPLACE -Ofast -O3 flags "${flags}")
  string(REGEX REPLACE "--?use_fast_math|--?ftz[= ;]true" "--ftz=false" flags "${flags}")
  string(REGEX REPLACE "(-prec-(div|sqrt))[= ;]false" "\\1=true" flags "${flags}")
  set(${variable} "${flags}" PARENT_SCOPE)
endfunction()

string(TOUPPER "${CMAKE_BUILD_TYPE};${CMAKE_CONFIGURATION_TYPES}" configurations)
foreach(language CXX CUDA)
  backcheck_make_strict(CMAKE_${language}_FLAGS)
  foreach(configuration ${configurations})
    backcheck_make_strict(CMAKE_${language}_FLAGS_${configuration})
  endforeach()
endforeach()
get_directory_property(inherited COMPILE_OPTIONS)
backcheck_make_strict(inherited)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${inherited}")
