# Adds every C++ source under the given folders to a target, so that no central list needs editing.
function(planreg_add_folders target)
  foreach(folder IN LISTS ARGN)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
    target_sources(${target} PRIVATE ${sources})
  endforeach()
endfunction()

# Gives a target ONNX's headers and libraries.
function(planreg_use_onnx target)
  get_target_property(definitions onnx INTERFACE_COMPILE_DEFINITIONS)
  get_target_property(folders onnx INTERFACE_INCLUDE_DIRECTORIES)
  list(REMOVE_ITEM folders ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
  target_compile_definitions(${target} PRIVATE ${definitions})
  target_include_directories(${target} PRIVATE ${folders})
  target_link_libraries(${target} PRIVATE $<TARGET_FILE:onnx> $<TARGET_FILE:onnx_proto>
                                          ${Protobuf_LIBRARIES})
endfunction()
