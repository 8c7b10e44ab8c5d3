# Finding CUPTI and the driver, and CUPTI's metric catalogue. The agent and the viewer's `metrics`,
# `doctor` and `record` share it; like common/, it uses neither Protobuf nor Abseil.
add_library(kernelight_cupti_host STATIC
  counter_access.cc
  counter_plan.cc
  cupti_choice.cc
  cupti_errors.cc
  cupti_library.cc
  cupti_search.cc
  driver_library.cc
  exported_symbols.cc
  library_path.cc
  management_library.cc
  metric_catalog.cc
  metric_selection.cc
  subscriber_slot.cc)
target_link_libraries(kernelight_cupti_host
  PUBLIC kernelight_common kernelight_cuda_headers ${CMAKE_DL_LIBS})
kernelight_precompile(kernelight_cupti_host <cupti.h>)
kernelight_compile_by_folder(kernelight_cupti_host)
