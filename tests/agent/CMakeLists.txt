file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
kernelight_test(agent_test
  SOURCES ${sources}
  LIBRARIES kernelight_agent_core kernelight_test_recording)
target_compile_definitions(agent_test PRIVATE KERNELIGHT_REAL_CUPTI="${KERNELIGHT_REAL_CUPTI}")
add_dependencies(agent_test fake_program fake_program_linked)

function(polling_cubin name)
  add_custom_command(OUTPUT ${name}.cubin DEPENDS polling_kernels.cu
    COMMAND "${CMAKE_CUDA_COMPILER}" -cubin ${ARGN} -o ${name}.cubin
      "${CMAKE_CURRENT_SOURCE_DIR}/polling_kernels.cu")
  target_sources(agent_test PRIVATE ${name}.cubin)
endfunction()
foreach(architecture IN ITEMS 75 80 90 100 120)
  polling_cubin(${architecture} -arch=sm_${architecture})
endforeach()
polling_cubin(relocatable -arch=sm_90 -rdc=true)
set_source_files_properties(polling_code_test.cc PROPERTIES
  COMPILE_DEFINITIONS KERNELIGHT_POLLING_CUBINS="${CMAKE_CURRENT_BINARY_DIR}")
