add_library(kernelight_test_recording STATIC recording.cc)
target_link_libraries(kernelight_test_recording PUBLIC kernelight_common kernelight_messages)
target_compile_options(kernelight_test_recording PRIVATE -O0)

kernelight_test(format_test
  SOURCES chunk_test.cc options_test.cc secrets_test.cc text_test.cc
  LIBRARIES kernelight_test_recording)
