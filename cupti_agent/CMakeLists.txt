# Apart from the entry points, so that unit tests can link it.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS *.cc)
list(FILTER core_sources EXCLUDE REGEX "/entry/(c_api|injection)\\.cc$|/nccl/plugin/")
add_library(kernelight_agent_core STATIC ${core_sources})
kernelight_precompile(kernelight_agent_core <cupti.h>)
kernelight_compile_by_folder(kernelight_agent_core)
target_link_libraries(kernelight_agent_core PUBLIC kernelight_cupti_host Threads::Threads)

add_library(kernelight_agent SHARED entry/c_api.cc entry/injection.cc)
add_library(kernelight::agent ALIAS kernelight_agent)
target_link_libraries(kernelight_agent PRIVATE kernelight_agent_core)
target_include_directories(kernelight_agent PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# The agent shares a process with frameworks that have their own C++ libraries, so it shows them no
# symbol and loads none. It is never unmapped, because CUPTI and NVTX keep pointers into it.
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")  # Sanitizers hook into the shared C++ runtime.
  target_link_options(kernelight_agent PRIVATE ${KERNELIGHT_STATIC_RUNTIME})
endif()
target_link_options(kernelight_agent PRIVATE
  "LINKER:--version-script=${exports},--exclude-libs,ALL,--gc-sections,-z,nodelete")
set_target_properties(kernelight_agent PROPERTIES
  OUTPUT_NAME kernelight EXPORT_NAME agent LINK_DEPENDS "${exports}")

# The agent loads it from the folder beside itself. NCCL then finds it by its SONAME.
add_library(kernelight_nccl_plugin SHARED nccl/plugin/plugin.cc)
target_include_directories(kernelight_nccl_plugin PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_options(kernelight_nccl_plugin PRIVATE LINKER:--as-needed)
set_target_properties(kernelight_nccl_plugin PROPERTIES
  OUTPUT_NAME nccl-profiler LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/kernelight")
add_dependencies(kernelight_agent kernelight_nccl_plugin)
install(TARGETS kernelight_nccl_plugin LIBRARY DESTINATION lib/kernelight)

install(TARGETS kernelight_agent EXPORT kernelight LIBRARY DESTINATION lib)
# For --pytorch. `record` finds it beside the agent.
configure_file(python/site/sitecustomize.py "${PROJECT_BINARY_DIR}/lib/kernelight/site/sitecustomize.py"
  COPYONLY)
install(FILES python/site/sitecustomize.py DESTINATION lib/kernelight/site)
install(DIRECTORY include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT kernelight
  FILE kernelight-config.cmake NAMESPACE kernelight:: DESTINATION lib/cmake/kernelight)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(kernelight-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/kernelight-config-version.cmake"
  DESTINATION lib/cmake/kernelight)
