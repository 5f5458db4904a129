# Generated headers insist on flatc's exact version, so they are never committed or installed.
file(GLOB schemas CONFIGURE_DEPENDS *.fbs)
set(generated ${PROJECT_BINARY_DIR}/generated)
set(headers)
foreach(schema IN LISTS schemas)
  get_filename_component(name ${schema} NAME_WE)
  set(header ${generated}/schema/${name}_generated.h)
  add_custom_command(
    OUTPUT ${header}
    COMMAND flatbuffers::flatc --cpp --cpp-std c++17 --scoped-enums --gen-object-api
            --reflect-names -o ${generated}/schema ${schema}
    DEPENDS ${schemas}
    VERBATIM)
  list(APPEND headers ${header})
endforeach()

add_custom_target(planreg_schema_headers DEPENDS ${headers})
add_library(planreg_schema INTERFACE)
add_dependencies(planreg_schema planreg_schema_headers)
target_include_directories(planreg_schema SYSTEM INTERFACE ${generated})
target_link_libraries(planreg_schema INTERFACE flatbuffers::flatbuffers)
