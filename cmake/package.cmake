# `cpack` makes one Debian package of all that is installed.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "planreg maintainers" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION
    "Answers which kernel is fastest for a problem on a device, and how to launch it,
without touching the device.")
set(CPACK_STRIP_FILES ON)
# The builder's umask must not reach the package.
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/package_permissions.cmake)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# LMDB 1.0 cannot open the files of 0.9.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "liblmdb0 (<< 1.0~)")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
if(PLANREG_BUILD_OPENCL)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ocl-icd-opencl-dev, libdnnl-dev")
endif()

set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/[.]git(/|$)" "^${PROJECT_SOURCE_DIR}/build(-[^/]*)?/")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
