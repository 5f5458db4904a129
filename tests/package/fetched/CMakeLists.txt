# A project that fetches planreg from REPOSITORY with no options, and checks that it is left as it was.
cmake_minimum_required(VERSION 3.22)
project(engine LANGUAGES C CXX)
enable_testing()
include(FetchContent)

function(describe_settings result)
  foreach(name IN ITEMS BUILD_TYPE C_FLAGS CXX_FLAGS CXX_STANDARD POSITION_INDEPENDENT_CODE
                        RUNTIME_OUTPUT_DIRECTORY LIBRARY_OUTPUT_DIRECTORY MODULE_PATH
                        EXPORT_COMPILE_COMMANDS INSTALL_PREFIX INSTALL_LIBDIR)
    string(APPEND settings "CMAKE_${name}=${CMAKE_${name}}\n")
  endforeach()
  set(${result} "${settings}${BUILD_SHARED_LIBS} ${BUILD_TESTING}" PARENT_SCOPE)
endfunction()

describe_settings(before)
FetchContent_Declare(planreg GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
FetchContent_MakeAvailable(planreg)
describe_settings(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "planreg changed these settings:\n${before}\nto:\n${after}")
endif()

add_executable(lookup ${planreg_SOURCE_DIR}/tools/examples/lookup.c)
target_link_libraries(lookup PRIVATE planreg::planreg)
add_test(NAME lookup COMMAND lookup ${REGISTRY})
install(TARGETS lookup DESTINATION bin)
