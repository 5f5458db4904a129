# find_package(planreg [COMPONENTS planreg writer onednn cuda opencl]) defines planreg::<component>.
# Only opencl needs another package. With no list, it is defined if OpenCL is found.

foreach(_planreg_component IN ITEMS planreg writer onednn cuda)
  include("${CMAKE_CURRENT_LIST_DIR}/${_planreg_component}-targets.cmake")
  set(planreg_${_planreg_component}_FOUND TRUE)
endforeach()

set(planreg_opencl_FOUND FALSE)
set(_planreg_reason_opencl "this planreg was built without it")
if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/opencl-targets.cmake"
   AND (NOT planreg_FIND_COMPONENTS OR planreg_FIND_COMPONENTS MATCHES "opencl"))
  set(_planreg_reason_opencl "OpenCL's headers and loader were not found")
  find_package(OpenCL QUIET)
  if(OpenCL_FOUND)
    include("${CMAKE_CURRENT_LIST_DIR}/opencl-targets.cmake")
    set(planreg_opencl_FOUND TRUE)
  endif()
endif()

foreach(_planreg_component IN LISTS planreg_FIND_COMPONENTS)
  if(planreg_FIND_REQUIRED_${_planreg_component} AND NOT planreg_${_planreg_component}_FOUND)
    set(planreg_FOUND FALSE)
    set(planreg_NOT_FOUND_MESSAGE "The component '${_planreg_component}' is missing: ")
    if(DEFINED _planreg_reason_${_planreg_component})
      string(APPEND planreg_NOT_FOUND_MESSAGE "${_planreg_reason_${_planreg_component}}.")
    else()
      string(APPEND planreg_NOT_FOUND_MESSAGE "there are only planreg, writer, onednn, cuda and opencl.")
    endif()
  endif()
endforeach()
unset(_planreg_component)
unset(_planreg_reason_opencl)
