# The extension of the Python package. pyproject.toml builds it; to build it here, turn on
# PLANREG_BUILD_PYTHON and let Python_EXECUTABLE name an interpreter that has nanobind.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
             ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(planreg_python STABLE_ABI NB_SUPPRESS_WARNINGS)
planreg_add_folders(planreg_python binding)
target_compile_definitions(planreg_python PRIVATE PLANREG_VERSION="${PROJECT_VERSION}")
target_link_libraries(planreg_python PRIVATE planreg_writer planreg_cuda planreg_private)
# Another planreg in the process must not be mixed with this one.
target_link_options(planreg_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(planreg_python PROPERTIES OUTPUT_NAME _core)

# nanobind's own sources are none of clang-tidy's business, nor of our warnings'.
get_property(nanobind_libraries DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM nanobind_libraries planreg_python)
set_target_properties(${nanobind_libraries} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
set_property(TARGET ${nanobind_libraries} APPEND PROPERTY COMPILE_OPTIONS -w)

if(SKBUILD)
  install(TARGETS planreg_python LIBRARY DESTINATION planreg)
  install(DIRECTORY ../tools/registries/ DESTINATION planreg FILES_MATCHING PATTERN *.planreg)
endif()
