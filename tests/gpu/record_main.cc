// Makes any program record itself through the C API, with the options in RECORD_OPTIONS. It is
// linked with --wrap=main, so that the tests can run the very same workloads all three ways.
#include <kernelight/kernelight.h>

#include <cstdio>
#include <cstdlib>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
extern "C" int __real_main(int argc, char** argv);

extern "C" int __wrap_main(int argc, char** argv) {
  const kernelight::ScopedRecording recording(std::getenv("RECORD_OPTIONS"));
  if (recording.status() == KERNELIGHT_OK) return __real_main(argc, argv);
  std::fprintf(stderr, "%s\n", kernelight_last_error());
  return 1;
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
