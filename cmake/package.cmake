# What `cmake --install` gives to find_package(backcheck).
include(CMakePackageConfigHelpers)

set(exported)
foreach(name core cuda plugin verify)
  if(TARGET backcheck_${name})
    set_target_properties(backcheck_${name} PROPERTIES EXPORT_NAME ${name})
    list(APPEND exported backcheck_${name})
  endif()
endforeach()
install(TARGETS ${exported} EXPORT backcheck INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

install(DIRECTORY core/include/ TYPE INCLUDE)
if(BACKCHECK_HAS_CUDA)
  install(DIRECTORY cuda/include/ TYPE INCLUDE)
endif()
if(BACKCHECK_TOOLS)
  install(DIRECTORY sdk/include/ TYPE INCLUDE)
  install(FILES ${BACKCHECK_DLPACK_INCLUDE}/dlpack/dlpack.h
          DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/backcheck)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/backcheck)
install(EXPORT backcheck NAMESPACE backcheck:: FILE backcheckTargets.cmake
        DESTINATION ${package_folder})
configure_file(cmake/backcheckConfig.cmake.in backcheckConfig.cmake @ONLY)
write_basic_package_version_file(backcheckConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/backcheckConfig.cmake
              ${PROJECT_BINARY_DIR}/backcheckConfigVersion.cmake
        DESTINATION ${package_folder})
