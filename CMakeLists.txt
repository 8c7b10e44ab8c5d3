cmake_minimum_required(VERSION 3.22)
project(kernelight VERSION 0.1.0 LANGUAGES C CXX)

option(KERNELIGHT_CUDA "Build the agent and the workloads if a CUDA toolkit is found" ON)
option(KERNELIGHT_CUDA_PROGRAMS "Build the workloads and GPU tests, which take nvcc" ON)
include(CMakeDependentOption)
cmake_dependent_option(KERNELIGHT_AGENT_ONLY
  "In another project, build only kernelight::agent, which needs no library but protozero" ON
  "NOT PROJECT_IS_TOP_LEVEL" OFF)
option(KERNELIGHT_TESTS "Build the tests and benchmarks, unless inside another project" ON)
option(KERNELIGHT_PCH "Precompile library headers: faster from scratch, but defeats ccache"
  ${PROJECT_IS_TOP_LEVEL})
option(KERNELIGHT_UNITY "Compile each folder as one file: faster from scratch" ON)
option(KERNELIGHT_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
list(PREPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(GNUInstallDirs)
include(precompiled_headers)
include(unity)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
# The build folder is laid out like an install, so one run path serves both.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")

set(KERNELIGHT_GENERATED_DIR "${PROJECT_BINARY_DIR}/generated")
# With these, what we ship needs nothing on a GPU host but glibc.
set(KERNELIGHT_STATIC_RUNTIME -static-libstdc++ -static-libgcc)

add_library(kernelight_options INTERFACE)
target_include_directories(kernelight_options INTERFACE "${PROJECT_SOURCE_DIR}")
target_include_directories(kernelight_options SYSTEM INTERFACE "${KERNELIGHT_GENERATED_DIR}")
target_compile_options(kernelight_options INTERFACE
  "$<$<CONFIG:>:-O2>"  # In a project without a build type, too, the agent must be cheap.
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-ffunction-sections;-fdata-sections>"
  "$<$<AND:$<COMPILE_LANGUAGE:C,CXX>,$<BOOL:${KERNELIGHT_WERROR}>>:-Werror>")

include(third_party/dependencies.cmake)

add_subdirectory(proto)
add_subdirectory(common)
if(NOT KERNELIGHT_AGENT_ONLY)
  add_subdirectory(viewer_cli)
endif()
if(KERNELIGHT_HAS_CUDA)
  add_subdirectory(cupti_host)
  add_subdirectory(cupti_agent)
endif()
include(cmake/install.cmake)
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

include(deb)
add_subdirectory(python)
add_custom_target(installed DEPENDS kernelight kernelight_completion)
add_custom_target(product DEPENDS installed)  # With the workloads. `all` has the tests too.
if(KERNELIGHT_HAS_CUDA)
  add_dependencies(installed kernelight_agent)
endif()
if(KERNELIGHT_HAS_CUDA AND KERNELIGHT_CUDA_PROGRAMS)
  include(cuda_programs)
  add_subdirectory(workloads)
endif()
if(KERNELIGHT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  include(tests/package/tests.cmake)
endif()
