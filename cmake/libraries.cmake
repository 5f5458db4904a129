# The targets that users link. The static libraries keep their private symbols, for the importer and
# the tests. The shared ones are linked from the same objects, and export the public interface alone.

set(planreg_components planreg writer onednn cuda)
if(PLANREG_BUILD_OPENCL)
  list(APPEND planreg_components opencl)
endif()

# Adds planreg_shared_<component>, with the objects of the given targets and the exports that
# cmake/<name>.map lists.
function(planreg_add_shared_library component name)
  set(target planreg_shared_${component})
  set(exports ${PROJECT_SOURCE_DIR}/cmake/${name}.map)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  add_library(${target} SHARED ${objects})
  add_dependencies(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE planreg_private)
  target_link_options(${target} PRIVATE "-Wl,--version-script=${exports}"
                      LINKER:--as-needed,-Bsymbolic-functions)
  set_target_properties(
    ${target} PROPERTIES OUTPUT_NAME ${name} VERSION ${PROJECT_VERSION}
                         SOVERSION ${PROJECT_VERSION_MAJOR} LINKER_LANGUAGE CXX
                         LINK_DEPENDS ${exports})
endfunction()

if(PLANREG_INSTALL OR BUILD_SHARED_LIBS)
  # The writer and the CUDA launcher use lookup's private code and link no other library, so they
  # share its file.
  planreg_add_shared_library(planreg planreg planreg_base planreg planreg_writer planreg_launch
                             planreg_cuda)
  target_link_libraries(planreg_shared_planreg PRIVATE ${CMAKE_DL_LIBS})
  target_compile_features(planreg_shared_planreg INTERFACE cxx_std_20)
  foreach(component IN ITEMS writer onednn cuda)
    add_library(planreg_shared_${component} INTERFACE)
    target_link_libraries(planreg_shared_${component} INTERFACE planreg_shared_planreg)
  endforeach()
  if(PLANREG_BUILD_OPENCL)
    planreg_add_shared_library(opencl planreg_opencl planreg_base planreg_launch planreg_opencl)
    target_link_libraries(planreg_shared_opencl PUBLIC planreg_shared_planreg OpenCL::OpenCL)
  endif()
endif()

set(planreg_headers_of_planreg ${PROJECT_SOURCE_DIR}/lib/include)
set(planreg_headers_of_opencl ${PROJECT_SOURCE_DIR}/lib/opencl/include)
set(planreg_headers_of_cuda ${PROJECT_SOURCE_DIR}/lib/cuda/include)
set(planreg_headers_of_writer ${PROJECT_SOURCE_DIR}/importer/writer/include)
set(planreg_headers_of_onednn ${PROJECT_SOURCE_DIR}/lib/onednn/include)

foreach(component IN LISTS planreg_components)
  string(REPLACE planreg_planreg planreg static planreg_${component})
  set(shared planreg_shared_${component})
  if(TARGET ${shared})
    target_include_directories(${shared} INTERFACE
                               $<BUILD_INTERFACE:${planreg_headers_of_${component}}>)
  endif()
  # A parent that installs planreg links what is installed, so that it can export its own targets.
  if(BUILD_SHARED_LIBS OR (PLANREG_INSTALL AND NOT PROJECT_IS_TOP_LEVEL))
    add_library(planreg::${component} ALIAS ${shared})
  else()
    add_library(planreg::${component} ALIAS ${static})
  endif()
  # A parent compiles only what it links.
  if(NOT PROJECT_IS_TOP_LEVEL)
    set_target_properties(${static} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()
if(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(planreg_launch PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
