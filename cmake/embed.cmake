# Run with -P. Writes OUTPUT, a C++ source that holds every file under FOLDER.
file(GLOB_RECURSE files RELATIVE ${FOLDER} ${FOLDER}/*.toml ${FOLDER}/*.cl ${FOLDER}/*.cu ${FOLDER}/*.cuh)
set(source "#include \"importer/tuner/manifests/embedded.h\"\n\nnamespace planreg::importer {\n\n")
string(APPEND source "std::span<const EmbeddedFile> EmbeddedFiles() {\n")
string(APPEND source "  using namespace std::literals;\n  static constexpr EmbeddedFile kFiles[] = {\n")
foreach(path IN LISTS files)
  file(READ ${FOLDER}/${path} text)
  # Names are hashed into a family's revision, so the folders under common/ are no part of them.
  string(REGEX REPLACE "^common/.*/" "common/" name ${path})
  string(APPEND source "      {\"${name}\", R\"embedded(${text})embedded\"sv},\n")
endforeach()
string(APPEND source "  };\n  return kFiles;\n}\n\n}  // namespace planreg::importer\n")
file(WRITE ${OUTPUT} "${source}")
