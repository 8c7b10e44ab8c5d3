# Each workload is an object library too, so that the GPU tests can link it with the agent.
foreach(name IN ITEMS matmul self_recording vector_add)
  kernelight_cuda_objects(kernelight_${name}_objects ${name}.cu)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE kernelight_${name}_objects)
  install(TARGETS ${name} RUNTIME DESTINATION bin)
  add_dependencies(product ${name})
endforeach()
target_link_libraries(kernelight_self_recording_objects PUBLIC kernelight::agent)
