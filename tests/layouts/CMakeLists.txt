string(JOIN ":" includes ${CUDAToolkit_INCLUDE_DIRS} "${CUPTI_INCLUDE_DIR}")
set(environment
  "KERNELIGHT_BUILD=${PROJECT_BINARY_DIR}"
  "KERNELIGHT_CUDA_INCLUDES=${includes}"
  "KERNELIGHT_CUPTI_RELEASES=${PROJECT_SOURCE_DIR}/build/cupti-releases")
add_test(NAME OtherCuptiReleases COMMAND "${PYTHON3}" "${CMAKE_CURRENT_SOURCE_DIR}/test_layouts.py")
set_tests_properties(OtherCuptiReleases PROPERTIES
  TIMEOUT 300 SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
