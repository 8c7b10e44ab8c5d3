// kernelight/kernelight.h.
#pragma GCC visibility push(default)
#include "kernelight/kernelight.h"
#pragma GCC visibility pop

#include <array>
#include <cstdio>
#include <string_view>

#include "common/base/failure.h"
#include "cupti_agent/entry/agent.h"
#include "cupti_agent/tracing/step_marks.h"
#include "cupti_agent/writer/host.h"

namespace {

using klt::agent::Agent;

// Plain characters: a destructor here would run before the exit handlers that may still call us.
thread_local std::array<char, 2048> last_error{};

kernelight_status Result(kernelight_status status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

template <typename Body>
kernelight_status Translate(Body body) noexcept {
  try {
    return body();
  } catch (const klt::Failure& failure) {
    const std::string_view code = failure.code();
    return Result(code == klt::notice::kBadOptions     ? KERNELIGHT_BAD_OPTIONS
                  : code == klt::notice::kOutputFailed ? KERNELIGHT_OUTPUT_FAILED
                                                       : KERNELIGHT_UNAVAILABLE,
                  failure.what());
  } catch (const std::exception& error) {
    return Result(KERNELIGHT_INTERNAL_ERROR, error.what());
  }
}

}  // namespace

kernelight_status kernelight_start(const char* options) {
  return Translate([&] {
    if (Agent::Get().StartForProgram(options != nullptr ? options : "")) {
      return Result(KERNELIGHT_OK, "");
    }
    return Result(KERNELIGHT_ALREADY_RECORDING,
                  "this process is being recorded already. Call kernelight_stop first, or run it "
                  "without `kernelight record` and LD_PRELOAD.");
  });
}

kernelight_status kernelight_stop() {
  return Translate([] {
    if (Agent::Get().StopForProgram()) return Result(KERNELIGHT_OK, "");
    return Result(KERNELIGHT_NOT_RECORDING, "no recording was started with kernelight_start.");
  });
}

const char* kernelight_last_error() { return last_error.data(); }

void kernelight_step_begin() {
  klt::agent::Guarded([] { klt::agent::MarkStep(/*begins=*/true); });
}

void kernelight_step_end() {
  klt::agent::Guarded([] { klt::agent::MarkStep(/*begins=*/false); });
}
