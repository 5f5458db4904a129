# Install rules. Every installed file finds the others by a relative path, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(staged ${PROJECT_BINARY_DIR}/generated/install)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/planreg)
# In a parent project, CMAKE_INSTALL_DOCDIR has the parent's name.
set(doc_folder ${CMAKE_INSTALL_DATAROOTDIR}/doc/planreg)
if(PROJECT_IS_TOP_LEVEL)
  set(doc_folder ${CMAKE_INSTALL_DOCDIR})
endif()

# Each component has its own file of targets, so that one which is not asked for needs nothing.
foreach(component IN LISTS planreg_components)
  set_target_properties(planreg_shared_${component} PROPERTIES EXPORT_NAME ${component})
  install(TARGETS planreg_shared_${component} EXPORT planreg-${component}
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT planreg-${component} NAMESPACE planreg:: FILE ${component}-targets.cmake
          DESTINATION ${cmake_folder})
  install(DIRECTORY ${planreg_headers_of_${component}}/planreg TYPE INCLUDE)
endforeach()

write_basic_package_version_file(${staged}/planreg-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES cmake/planreg-config.cmake ${staged}/planreg-config-version.cmake
        DESTINATION ${cmake_folder})

function(planreg_install_pkg_config name description requires libraries)
  file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR}
       ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/planreg.pc.in ${staged}/${name}.pc @ONLY)
  install(FILES ${staged}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

planreg_install_pkg_config(planreg "${PROJECT_DESCRIPTION}" "" -lplanreg)
planreg_install_pkg_config(planreg-writer "Writes planreg registries" planreg "")
planreg_install_pkg_config(planreg-cuda "Runs planreg's plans through CUDA" planreg "")
planreg_install_pkg_config(planreg-onednn "Applies planreg's picks to oneDNN" planreg "")

if(PLANREG_BUILD_OPENCL)
  planreg_install_pkg_config(planreg-opencl "Runs planreg's plans" "planreg OpenCL" -lplanreg_opencl)
  # A program's run path does not serve the libraries that it loads.
  set_property(TARGET planreg_shared_opencl APPEND PROPERTY INSTALL_RPATH $ORIGIN)
endif()

if(PLANREG_BUILD_IMPORTER)
  install(TARGETS regtool)
endif()

install(FILES README.md DESTINATION ${doc_folder} OPTIONAL)
install(DIRECTORY docs DESTINATION ${doc_folder})
install(DIRECTORY tools/examples DESTINATION ${doc_folder}/tools PATTERN CMakeLists.txt EXCLUDE)
install(DIRECTORY tools/registries/ DESTINATION ${CMAKE_INSTALL_DATADIR}/planreg OPTIONAL
        FILES_MATCHING PATTERN *.planreg)
