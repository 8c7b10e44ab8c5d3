// kernelight/kernelight.h and package_api.h.
#pragma GCC visibility push(default)
#include "cupti_agent/entry/package_api.h"
#include "kernelight/kernelight.h"
#pragma GCC visibility pop

#include <array>
#include <climits>
#include <cstdio>
#include <string_view>
#include <utility>

#include "common/base/failure.h"
#include "cupti_agent/bench/test_bed.h"
#include "cupti_agent/entry/agent.h"
#include "cupti_agent/tracing/step_marks.h"
#include "cupti_agent/writer/host.h"

namespace {

using klt::agent::Agent;
using klt::agent::TestBed;

// Plain characters: a destructor here would run before the exit handlers that may still call us.
thread_local std::array<char, 2048> last_error{};
thread_local const char* last_error_code = "";
thread_local std::array<char, PATH_MAX> trace_path{};
thread_local TestBed* test_bed = nullptr;

kernelight_status Result(kernelight_status status, const char* message, const char* code = "") {
  last_error_code = code;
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
                  failure.what(), failure.code());
  } catch (const std::exception& error) {
    return Result(KERNELIGHT_INTERNAL_ERROR, error.what());
  }
}

template <typename Body>
kernelight_status Attempt(Body body) noexcept {
  return Translate([&] {
    body();
    return Result(KERNELIGHT_OK, "");
  });
}

}  // namespace

kernelight_status kernelight_start(const char* options) {
  return Translate([&] {
    if (const auto path = Agent::Get().StartForProgram(options != nullptr ? options : "")) {
      std::snprintf(trace_path.data(), trace_path.size(), "%s", path->c_str());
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

const char* kernelight_package_error_code() { return last_error_code; }

const char* kernelight_package_trace_path() { return trace_path.data(); }

kernelight_status kernelight_package_check_start(const char* options) {
  return Translate([&] {
    klt::ParseRecordOptions(options);
    return Result(Agent::Get().IsRecording() ? KERNELIGHT_ALREADY_RECORDING : KERNELIGHT_OK, "");
  });
}

int kernelight_package_has_cuda_started() {
  bool has_started = false;
  Attempt([&] { has_started = klt::DriverLibrary::Load().IsStarted(); });
  return has_started ? 1 : 0;
}

kernelight_status kernelight_package_find_gpu() {
  return Attempt([] { klt::DriverLibrary::Load().Initialize(); });
}

kernelight_status kernelight_package_open_bed(int empties_caches) {
  return Attempt([&] { test_bed = new TestBed(empties_caches != 0); });
}

kernelight_status kernelight_package_begin_call(const char* range) {
  return Attempt([&] { test_bed->BeginCall(range); });
}

kernelight_status kernelight_package_end_call() {
  return Attempt([] { test_bed->EndCall(); });
}

kernelight_status kernelight_package_show_code(const void* image) {
  return Attempt([&] { test_bed->ShowCode(image); });
}

kernelight_status kernelight_package_close_bed() {
  return Attempt([] { delete std::exchange(test_bed, nullptr); });
}
