# Only what runs inside a test's program, laid out like build/, for scripts/test-sanitizers.
cmake_minimum_required(VERSION 3.22)
project(kernelight_sanitized LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
add_subdirectory(../.. kernelight)
set_target_properties(kernelight_agent PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  target_sources(kernelight_agent PRIVATE shared_descriptors.cc)
  target_link_options(kernelight_agent PRIVATE LINKER:--wrap=syscall)
endif()

find_package(Threads REQUIRED)
find_package(CUDAToolkit REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
add_subdirectory(../fake_cupti fake_cupti)
target_sources(fake_program PRIVATE shallow_dlopen.cc)
target_sources(fake_program_linked PRIVATE shallow_dlopen.cc)

# Parsing these is most of the time that a file takes without optimisation.
target_precompile_headers(kernelight_agent_core PRIVATE <cupti.h> <algorithm> <atomic> <chrono>
  <cmath> <condition_variable> <filesystem> <fstream> <functional> <map> <memory> <mutex> <optional>
  <set> <span> <string> <thread> <unordered_map> <vector>)
target_precompile_headers(kernelight_common PRIVATE <algorithm> <chrono> <filesystem> <functional>
  <map> <memory> <optional> <string> <vector>)
