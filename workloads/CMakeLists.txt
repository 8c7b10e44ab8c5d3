# Each workload is an object library too, so that the GPU tests can link it with the agent.
function(kernelight_workload name)
  kernelight_cuda_objects(kernelight_${name}_objects ${ARGN})
  target_compile_options(kernelight_${name}_objects PRIVATE -g)  # Host code only.
  add_executable(${name})
  target_link_libraries(${name} PRIVATE kernelight_${name}_objects)
  add_dependencies(product ${name})
endfunction()

foreach(name IN ITEMS matmul reduce self_recording vector_add)
  kernelight_workload(${name} ${name}.cu)
endforeach()
target_link_libraries(kernelight_self_recording_objects PUBLIC kernelight::agent)
kernelight_workload(stalls stalls/stalls.cu stalls/copies.cc stalls/launches.cc stalls/ranks.cc)
kernelight_workload(faults faults/faults.cc faults/execution.cu faults/memory.cu)
foreach(name IN ITEMS faults stalls)
  target_include_directories(kernelight_${name}_objects SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endforeach()

install(TARGETS faults reduce self_recording stalls vector_add
  RUNTIME DESTINATION bin COMPONENT workloads EXCLUDE_FROM_ALL)
# Never stripped, so that `record --call-stack` can name its lines.
install(PROGRAMS $<TARGET_FILE:matmul> DESTINATION bin COMPONENT workloads EXCLUDE_FROM_ALL)
