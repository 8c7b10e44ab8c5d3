#include "viewer_cli/report/timeline_looks.h"

#include <absl/strings/str_cat.h>

#include <array>

#include "common/base/kernel_name.h"
#include "proto/slice_kinds.h"
#include "viewer_cli/model/arguments.h"
#include "viewer_cli/model/slices.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::report {
namespace {

// By BarKind.
constexpr std::array kKindNames = {"kernel", "replayed", "graph", "transfer", "slice",
                                   "call",   "range",    "mark",  "profiler", "unrecorded"};

}  // namespace

int64_t Looks::ProfilerNsIn(const Bar& bar) const {
  if (bar.kind == BarKind::kCall) return profiler_.In(trace_.calls[bar.event]);
  return bar.kind == BarKind::kRange ? profiler_.In(trace_.ranges[bar.event]) : 0;
}

// What tells apart events of one kind and name.
uint32_t Looks::DetailOf(const Bar& bar) const {
  if (IsWork(bar.kind)) return trace_.work[bar.event].detail;
  if (bar.kind == BarKind::kCall) return trace_.calls[bar.event].result;
  if (bar.kind == BarKind::kSlice) return trace_.slices[bar.event].track;
  return bar.kind == BarKind::kRange && trace_.ranges[bar.event].is_cut ? 1 : 0;
}

std::string Looks::RemarkOn(BarKind kind, uint32_t detail) const {
  if (kind == BarKind::kTransfer) {
    const Transfer& transfer = trace_.transfers[detail];
    std::string size = SizeText(transfer);
    if (transfer.source == MemoryKind::kUnknown || transfer.kind == TransferKind::kMemset)
      return size;
    return absl::StrCat(size, ", ", std::string(MemoryName(transfer.source)), " to ",
                        std::string(MemoryName(transfer.destination)));
  }
  if (IsWork(kind) || kind == BarKind::kSlice || detail == 0) return "";
  return kind == BarKind::kCall ? absl::StrCat("Returned error ", detail)
                                : "It reaches beyond what was recorded";
}

// Valid until the next call.
std::vector<Argument> Looks::ArgumentsOf(const Bar& bar) {
  if (bar.kind == BarKind::kSlice) {
    const Slice slice = trace_.slices[bar.event];
    std::vector<Argument> arguments = trace_.ArgumentsOf(slice.arguments);
    line_ = stacks_.LabelOf(slice);
    if (!line_.empty()) arguments.push_back({"line", ArgumentType::kText, 0, line_});
    return arguments;
  }
  if (bar.kind != BarKind::kRange && bar.kind != BarKind::kMark) return {};
  return trace_.ArgumentsOf(trace_.ranges[bar.event].arguments);
}

// Equal sets get equal numbers, from 1. A set for which there is no room is emptied.
size_t Looks::SetOf(std::vector<Argument>& arguments) {
  if (arguments.empty()) return 0;
  const std::string text = ArgumentsText(arguments);
  if (argument_sets_.size() < kMostArgumentSets || argument_sets_.contains(text)) {
    return argument_sets_.try_emplace(text, argument_sets_.size() + 1).first->second;
  }
  lacks_arguments_ = true;
  arguments.clear();
  return 0;
}

const char* Looks::KindOf(const Bar& bar, uint32_t detail) const {
  if (bar.kind == BarKind::kKernel && WaitsForPeers(trace_.KernelName(detail)))
    return "communication";
  if (bar.kind == BarKind::kSlice && IsThreadState(trace_, trace_.slices[bar.event])) {
    const std::string& state = timeline_.names[bar.name];
    if (state == slice::kRunning) return "running";
    return state == slice::kBlocked ? "blocked" : "held";
  }
  return kKindNames[static_cast<size_t>(bar.kind)];
}

// Another name that the tables have for it.
std::string Looks::AliasOf(const Bar& bar, uint32_t detail) const {
  if (bar.kind == BarKind::kTransfer) return OperationName(trace_.transfers[detail].kind);
  if (bar.kind == BarKind::kSlice) {
    const Slice slice = trace_.slices[bar.event];
    return IsThreadState(trace_, slice) ? "" : OperationName(trace_, slice);
  }
  if (bar.kind != BarKind::kRange && bar.kind != BarKind::kMark) return "";
  const Range range = trace_.ranges[bar.event];
  return range.domain == 0
             ? ""
             : TerminalRangeName(trace_.texts[range.domain], trace_.texts[range.name]);
}

size_t Looks::OfProjection(const Bar& bar, LaneRole role) {
  const auto [look, is_new] = projected_numbers_.try_emplace({role, bar.name}, looks_.size());
  if (is_new) {
    looks_.push_back(
        Json::Object({{"name", timeline_.names[bar.name]},
                      {"alias", ""},
                      {"kind", role == LaneRole::kModules ? "module" : "range"},
                      {"kernel", Json()},
                      {"profilerTime", ""},
                      {"remark", "From the first to the last of its work on this stream"},
                      {"title", ""},
                      {"colour", ""},
                      {"facts", std::vector<Json>()}}));
  }
  return look->second;
}

size_t Looks::NumberOf(const Bar& bar, LaneRole role) {
  if (role == LaneRole::kRanges || role == LaneRole::kModules) return OfProjection(bar, role);
  const uint32_t detail = DetailOf(bar);
  const int64_t profiler_ns = ProfilerNsIn(bar);
  std::vector<Argument> arguments = ArgumentsOf(bar);
  const auto [look, is_new] = numbers_.try_emplace(
      {bar.kind, bar.name, detail, profiler_ns, SetOf(arguments)}, looks_.size());
  if (!is_new) return look->second;
  const bool is_kernel = IsWork(bar.kind) && bar.kind != BarKind::kTransfer;
  const Argument* colour = FindArgument(arguments, ArgumentType::kColor);
  const auto as_fact = [](const Argument& each) {
    return std::vector{std::string(each.name), ValueText(each)};
  };
  looks_.push_back(Json::Object(
      {{"name", timeline_.names[bar.name]},
       {"alias", AliasOf(bar, detail)},
       {"kind", KindOf(bar, detail)},
       {"kernel", is_kernel ? kernels_.NumberOf(detail) : Json()},
       {"profilerTime", profiler_ns > 0 ? DurationText(static_cast<double>(profiler_ns)) : ""},
       {"remark", RemarkOn(bar.kind, detail)},
       {"title", bar.kind == BarKind::kSlice ? trace_.texts[trace_.tracks[detail].kind] : ""},
       {"colour", colour != nullptr ? ValueText(*colour) : ""},
       {"facts", Json::Each(arguments, as_fact)}}));
  return look->second;
}

}  // namespace klt::viewer::report
