#include "tests/fake_cupti/scenarios.h"

#include <cstdio>
#include <span>

#include "kernelight/kernelight.h"
#include "tests/fake_cupti/fake_gpu.h"

int main(int argc, char** argv) {
  using namespace klt::fake;
  Scenarios scenarios = {{"record", [] { kernelight_start("-q -f -o t.klt"); }},
                         {"stop", [] { kernelight_stop(); }},
                         {"open-window", [] { SwitchProfiler(true); }},
                         {"close-window", [] { SwitchProfiler(false); }}};
  scenarios.merge(NvtxScenarios());
  scenarios.merge(OtherWorkScenarios());
  for (const char* name : std::span(argv + 1, argc - 1)) {
    if (!scenarios.contains(name)) {
      std::fprintf(stderr, "there is no scenario %s\n", name);
      return 2;
    }
    scenarios[name]();
  }
}
