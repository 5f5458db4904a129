# Run with -P. Fails if PROGRAM loads OpenCL or oneDNN, even indirectly, or refers to their symbols.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${PROGRAM} RESOLVED_DEPENDENCIES_VAR libraries
     UNRESOLVED_DEPENDENCIES_VAR missing)
execute_process(COMMAND ${CMAKE_NM} --undefined-only ${PROGRAM} OUTPUT_VARIABLE symbols
                COMMAND_ERROR_IS_FATAL ANY)
if(NOT libraries OR NOT symbols)
  message(FATAL_ERROR "the inspection of ${PROGRAM} found nothing at all")
endif()

set(findings "")
foreach(name IN ITEMS libOpenCL libdnnl libpocl)
  if("${libraries};${missing}" MATCHES "${name}")
    string(APPEND findings " it loads ${name}\n")
  endif()
endforeach()
foreach(pattern IN ITEMS "cl[A-Z]" "dnnl_")
  if(symbols MATCHES " (${pattern}[A-Za-z_]*)")
    string(APPEND findings " it calls ${CMAKE_MATCH_1}\n")
  endif()
endforeach()
if(findings)
  message(FATAL_ERROR "${PROGRAM} needs a device library:\n${findings}")
endif()
