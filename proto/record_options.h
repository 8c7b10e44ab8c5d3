// The options of `kernelight record`. KERNELIGHT_OPTIONS and kernelight_start take the same ones.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace klt {

inline constexpr const char* kOptionsVariable = "KERNELIGHT_OPTIONS";
inline constexpr const char* kCudaInjectionVariable = "CUDA_INJECTION64_PATH";
inline constexpr const char* kNvtxInjectionVariable = "NVTX_INJECTION64_PATH";
// Internal. The run id, in hexadecimal, which a process hands down to those that it starts.
inline constexpr const char* kRunVariable = "KERNELIGHT_RUN";
// Internal. Set by the launcher to the absolute path that it will join the part files into.
inline constexpr const char* kLauncherOutputVariable = "KERNELIGHT_LAUNCHER_OUTPUT";

// For when kCudaInjectionVariable already holds `library`.
inline std::string OtherInjectionMessage(const std::string& library) {
  return "another profiler is attached: " + std::string(kCudaInjectionVariable) + " is '" +
         library + "'. Run without that tool, or unset the variable.";
}

struct CounterOptions {
  std::string set{};
  std::vector<std::string> metrics{};
  std::string kernel_filter{};
  uint64_t launch_skip = 0;
  std::optional<uint64_t> launch_count{};
  bool every_launch = false;

  bool enabled() const { return !set.empty() || !metrics.empty(); }
};

struct RecordOptions {
  std::string output = "report%n";
  bool force = false;
  bool quiet = false;
  std::string host_name{};
  CounterOptions counters{};

  // The flags as given, in long form and without those about the output, for the trace to keep.
  std::vector<std::string> given{};
};

struct RecordFlag {
  std::string_view name;
  char letter;             // 0 if it has no short form.
  std::string_view value;  // What help calls its value; empty for a switch.
  std::string_view help;
  // Throws Failure for a bad value. A switch gets "true" or "false".
  void (*apply)(RecordOptions& options, const std::string& value);
};

std::span<const RecordFlag> RecordFlags();

struct RecordCommand {
  RecordOptions options{};
  std::vector<std::string> program{};  // From `--`, or from the first word that is no option.
};

// Both throw Failure, with a message for the user.
RecordCommand ParseRecordCommand(const std::vector<std::string>& words);
RecordOptions ParseRecordOptions(std::string_view text);

}  // namespace klt
