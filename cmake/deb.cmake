# The .deb, which scripts/package has CPack make. That script says which glibc it depends on.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Kernelight Authors <kernelight@localhost>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY
  "CUDA profiler with the timeline and hardware counters in one trace")
set(CPACK_PACKAGE_DESCRIPTION
  "Reading a trace needs no GPU. Recording needs NVIDIA's driver, and CUPTI from a
CUDA toolkit, a conda environment or a Python wheel.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
string(REPLACE x86_64 amd64 architecture "${CMAKE_SYSTEM_PROCESSOR}")
string(REPLACE aarch64 arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE "${architecture}")

# Debian's zsh keeps site-functions for /usr/local, and its policy asks for a file named copyright.
file(WRITE "${PROJECT_BINARY_DIR}/deb/layout.cmake" [[
set(share "${CPACK_TEMPORARY_DIRECTORY}/usr/share")
file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
file(COPY_FILE "${share}/doc/kernelight/NOTICE" "${share}/doc/kernelight/copyright")
]])
set(CPACK_PRE_BUILD_SCRIPTS "${PROJECT_BINARY_DIR}/deb/layout.cmake")
include(CPack)
