#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <unistd.h>

#include <iostream>
#include <memory>

#include "common/base/text.h"
#include "viewer_cli/analysis/occupancy/occupancy_report.h"
#include "viewer_cli/analysis/occupancy/sm_limits.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/render/occupancy_picture.h"

namespace klt::viewer {
namespace {

constexpr uint32_t kMaxBarriers = 16;

struct OccupancyArguments : Reading {
  std::string capability;
  std::string block;
  std::string registers;
  std::string shared;
  std::string shared_config;
  std::string barriers;
  std::string grid;
  std::string sms;
  bool wants_curves = false;
};

absl::Status Refusal(const char* flag, const std::string& text, const std::string& wanted) {
  return absl::InvalidArgumentError(absl::StrCat(flag, ": '", text, "' is not ", wanted, "."));
}

absl::Status ParseNumber(const char* flag, const std::string& text, uint32_t least, uint32_t most,
                         std::optional<uint32_t>& number) {
  if (text.empty()) return absl::OkStatus();
  const std::optional<uint64_t> count = ParseCount(text);
  if (!count || *count < least || *count > most) {
    return Refusal(flag, text, absl::StrCat("a number from ", least, " to ", most));
  }
  number = *count;
  return absl::OkStatus();
}

absl::Status ParseBytes(const char* flag, const std::string& text, std::optional<uint32_t>& bytes) {
  if (text.empty()) return absl::OkStatus();
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view digits = lower;
  const bool is_kibibytes = absl::ConsumeSuffix(&digits, "k") ||
                            absl::ConsumeSuffix(&digits, "kb") ||
                            absl::ConsumeSuffix(&digits, "kib");
  const uint64_t unit = is_kibibytes ? 1024 : 1;
  const std::optional<uint64_t> count = ParseCount(std::string(digits));
  if (!count || *count > INT32_MAX / unit) {
    return Refusal(flag, text, "a size in bytes, such as 49152 or 48K");
  }
  bytes = *count * unit;
  return absl::OkStatus();
}

absl::Status ParseDimensions(const char* flag, const std::string& text,
                             std::optional<Dim3>& result) {
  if (text.empty()) return absl::OkStatus();
  const std::vector<std::string> parts = absl::StrSplit(text, absl::ByAnyChar("x,"));
  result = {1, 1, 1};
  for (size_t i = 0; i < parts.size(); ++i) {
    const uint64_t count = ParseCount(parts[i]).value_or(0);
    if (i >= result->size() || count == 0 || count > INT32_MAX) {
      return Refusal(flag, text, "a size above 0, such as 256 or 16x16");
    }
    (*result)[i] = count;
  }
  return absl::OkStatus();
}

absl::StatusOr<OccupancyQuery> ParseQuery(const OccupancyArguments& options) {
  OccupancyQuery query;
  absl::Status status = options.Check();
  status.Update(ParseDimensions("--block", options.block, query.block));
  status.Update(ParseDimensions("--grid", options.grid, query.grid));
  status.Update(
      ParseNumber("--registers", options.registers, 1, kMaxRegistersPerThread, query.registers));
  status.Update(ParseNumber("--barriers", options.barriers, 0, kMaxBarriers, query.barriers));
  status.Update(ParseNumber("--sms", options.sms, 1, UINT16_MAX, query.sm_count));
  status.Update(ParseBytes("--shared", options.shared, query.shared_bytes));
  status.Update(ParseBytes("--shared-config", options.shared_config, query.shared_config_bytes));
  if (!status.ok()) return status;
  if (query.block && SizeOf(*query.block) > kMaxThreadsPerBlock) {
    return Refusal("--block", options.block, "possible: a block has at most 1024 threads");
  }
  if (!options.capability.empty()) {
    const absl::StatusOr<DeviceInfo> device = DeviceOfCapability(options.capability);
    if (!device.ok()) return device.status();
    query.device = *device;
  }
  return query;
}

absl::StatusOr<OccupancyReport> Calculate(const OccupancyArguments& options) {
  const absl::StatusOr<OccupancyQuery> query = ParseQuery(options);
  if (!query.ok()) return query.status();
  if (!options.files.empty()) {
    const absl::StatusOr<Model> trace = options.LoadEvents();
    if (!trace.ok()) return trace.status();
    return OccupancyOf(*trace, *query);
  }
  if (!query->device || !query->block || !query->registers) {
    return absl::InvalidArgumentError(
        "name a trace file, or describe a launch with --cc, --block and --registers.");
  }
  if (query->grid.has_value() != query->sm_count.has_value()) {
    return absl::InvalidArgumentError("waves need both --grid and --sms.");
  }
  return OccupancyOf(*query);
}

Outcome Run(const OccupancyArguments& options) {
  const absl::StatusOr<OccupancyReport> report = Calculate(options);
  if (!report.ok()) return report.status();
  if (!options.shared_config.empty() &&
      report->kernels.front().occupancy.is_shared_config_assumed) {
    Warn(
        "--shared-config is less than one block needs, or more than the GPU has. The largest "
        "carve-out is used instead.");
  }
  if (options.is_table() && (options.wants_curves || report->kernels.size() == 1)) {
    DrawOccupancy(*report, Terminal::Of(STDOUT_FILENO), std::cout);
    return 0;
  }
  std::vector<Table> tables = {OccupancyTable(*report)};
  if (options.wants_curves) tables.push_back(CurvesTable(*report));
  if (!options.is_table()) {
    for (const std::string& note : report->notes) Say(note);
  }
  return options.Print(tables);
}

}  // namespace

Command OccupancyCommand() {
  const auto options = std::make_shared<OccupancyArguments>();
  return {
      .name = "occupancy",
      .usage = "[FILE...] [OPTIONS]",
      .summary = "Calculate how many warps fit on an SM, and what stops more",
      .flags = options->FlagsWith(
          {{"--cc", "X.Y",
            "The GPU's compute capability. This and the next replace a trace's values",
            &options->capability},
           {"--block", "SIZE", "Threads in a block, such as 256 or 16x16", &options->block},
           {"--registers", "N", "Registers of a thread", &options->registers},
           {"--shared", "BYTES", "Static and dynamic shared memory of a block; 48K is 49152",
            &options->shared},
           {"--shared-config", "BYTES", "The SM's shared memory carve-out; by default the largest",
            &options->shared_config},
           {"--barriers", "N", "Named barriers of a block; by default 1", &options->barriers},
           {"--grid", "SIZE", "Blocks in the grid, to count waves", &options->grid},
           {"--sms", "N", "SMs of the GPU, to count waves", &options->sms},
           {"--curves", "", "Limits and curves for every kernel, and the curves in CSV and JSON",
            &options->wants_curves}}),
      .examples = {"occupancy --cc 8.9 --block 256 --registers 16 --shared 0", "occupancy app.klt",
                   "occupancy app.klt -k matmul_tiled --registers 64"},
      .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
