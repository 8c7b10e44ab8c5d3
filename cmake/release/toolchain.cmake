# Builds for glibc 2.28 with what scripts/build-release has fetched. -DRELEASE_TOOLS=FOLDER names
# that folder, and -DRELEASE_MACHINE is x86_64 or aarch64.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES RELEASE_TOOLS RELEASE_MACHINE)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${RELEASE_MACHINE})

set(triple ${RELEASE_MACHINE}-conda-linux-gnu)
set(CMAKE_C_COMPILER "${RELEASE_TOOLS}/compiler/bin/${triple}-gcc")
set(CMAKE_CXX_COMPILER "${RELEASE_TOOLS}/compiler/bin/${triple}-g++")
set(RELEASE_GLIBC "${RELEASE_TOOLS}/compiler/${triple}/sysroot")
if(NOT RELEASE_MACHINE STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${RELEASE_MACHINE}-static -L "${RELEASE_GLIBC}")
else()
  set(CMAKE_CROSSCOMPILING_EMULATOR env)
endif()

# The libraries are Debian's static ones, as in any other build. An archive asks for no version of a
# symbol, so it links with an older glibc, or fails to link if that lacks the symbol.
set(KERNELIGHT_LIBRARY_ROOT "${RELEASE_TOOLS}/libraries")
set(CMAKE_LIBRARY_ARCHITECTURE ${RELEASE_MACHINE}-linux-gnu)
set(CMAKE_PREFIX_PATH "${KERNELIGHT_LIBRARY_ROOT}/usr")
set(CMAKE_IGNORE_PATH /usr/include /usr/lib /lib)
set(CMAKE_CXX_FLAGS_INIT "-isystem ${KERNELIGHT_LIBRARY_ROOT}/usr/include")
if(RELEASE_MACHINE STREQUAL aarch64)  # So that it computes exactly what is tested on x86_64.
  string(APPEND CMAKE_CXX_FLAGS_INIT " -ffp-contract=off -fsigned-char")
endif()

# The compiler's own specs would give each binary a run path into the compiler's folder.
set(link_flags "-specs=builtin.specs -pthread")
set(CMAKE_EXE_LINKER_FLAGS_INIT "${link_flags} ${CMAKE_CURRENT_LIST_DIR}/single_threaded.c")
# Without `defs`, a library with a symbol that this glibc lacks would fail only when it is loaded.
set(CMAKE_SHARED_LINKER_FLAGS_INIT "${link_flags} -Wl,-z,defs")

# FindCUDAToolkit insists on the runtime. Only the headers are used, and those suit both machines.
set(CUDA_CUDART unused CACHE FILEPATH "")
# This linker's default is an RPATH, which would override the user's LD_LIBRARY_PATH.
add_link_options(LINKER:--enable-new-dtags)
