#include "cupti_agent/entry/process_info.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string_view>

#include "common/base/text.h"
#include "common/options/secrets.h"
#include "common/run/ranks.h"
#include "common/run/trace_paths.h"
#include "cupti_agent/writer/host.h"
#include "proto/chunk_builder.h"
#include "proto/version.h"

namespace klt::agent {
namespace {

constexpr auto kJobVariables = std::to_array<std::string_view>(
    {"LOCAL_RANK", "LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"});
constexpr auto kWordsOfSecrets =
    std::to_array<std::string_view>({"TOKEN", "SECRET", "PASSW", "KEY", "CREDENTIAL"});

// People mail traces, and environments hold secrets.
bool IsSafeToKeep(std::string_view name) {
  const auto is_among = [&](const auto& names) {
    return std::find(names.begin(), names.end(), name) != names.end();
  };
  if (is_among(kRankVariables) || is_among(kJobSizeVariables) || is_among(kJobVariables))
    return true;
  return name.starts_with("CUDA_") && name != kCudaInjectionVariable &&
         std::none_of(kWordsOfSecrets.begin(), kWordsOfSecrets.end(),
                      [&](std::string_view word) { return name.find(word) != name.npos; });
}

std::vector<std::string> KeptEnvironment() {
  std::vector<std::string> kept = Environment();
  std::erase_if(
      kept, [](std::string_view entry) { return !IsSafeToKeep(entry.substr(0, entry.find('='))); });
  for (std::string& entry : kept) entry = MaskSecrets(entry);
  std::sort(kept.begin(), kept.end());
  return kept;
}

std::vector<std::string> Arguments() {
  std::ifstream file("/proc/self/cmdline");
  std::vector<std::string> arguments;
  size_t bytes = 0;
  for (std::string argument; bytes < kMaxTextBytes && std::getline(file, argument, '\0');) {
    bytes += argument.size() + 1;
    arguments.push_back(argument);
  }
  return arguments;
}

}  // namespace

ProcessInfo DescribeThisProcess(const RecordOptions& options) {
  return {.pid = static_cast<uint32_t>(getpid()),
          .parent_pid = static_cast<uint32_t>(getppid()),
          .host = options.host_name.empty() ? HostName() : options.host_name,
          .clock_domain = ClockDomain(),
          .arguments = KeptArguments(Arguments(), options.command_line),
          .environment = KeptEnvironment(),
          .options = JoinWords(options.given),
          .producer = std::string(kProducer),
          .start_ns = NowNs(),
          .has_windows = options.windows.enabled()};
}

}  // namespace klt::agent
