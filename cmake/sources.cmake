# Adds every C++ source in the given folders to a target, so that no central list needs editing.
function(planreg_add_folders target)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
    target_sources(${target} PRIVATE ${sources})
  endforeach()
endfunction()
