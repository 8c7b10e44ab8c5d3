// Finds what the names in a filter stand for.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "common/base/kernel_filter.h"
#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "viewer_cli/model/selection.h"
#include "viewer_cli/model/steps.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer {
namespace {

// Takes a name as it is in the trace or without its suffixes, alone or with its domain.
template <typename Named>
bool IsNamed(const Named& range, std::string_view wanted, const Trace& trace) {
  const std::string& full = trace.texts[range.name];
  const std::string& domain = trace.texts[range.domain];
  for (const std::string_view name :
       {std::string_view(full), WithoutCallSuffix(full), WithoutInstance(full)}) {
    if (name == wanted) return true;
    if (!domain.empty() && wanted.size() == name.size() + 1 + domain.size() &&
        (wanted == std::string(name) + "@" + domain ||
         wanted == domain + ":" + std::string(name))) {
      return true;
    }
  }
  return false;
}

// A time span changes neither which range a name stands for, nor the numbers of its instances.
EventList<Range> RangesAtAnyTime(const Trace& trace, const Filter& filter) {
  if (!trace.window && !filter.window) return trace.ranges;
  return trace.ranges.WithAllSelected().Where([&](const Range& range) {
    return filter.Keeps(trace.processes[trace.threads[range.thread].process]);
  });
}

EventList<Range> InstancesOf(std::string_view name, const Trace& trace,
                             const EventList<Range>& ranges) {
  std::vector<bool> may_match;  // By text.
  may_match.reserve(trace.texts.size());
  for (const std::string& text : trace.texts) {
    may_match.push_back(name.find(WithoutInstance(text)) != std::string_view::npos);
  }
  return ranges.Where(
      [&](const Range& range) { return may_match[range.name] && IsNamed(range, name, trace); });
}

absl::Status NoSuchRange(const std::string& wanted, const Trace& trace,
                         const EventList<Range>& ranges) {
  std::vector<bool> is_name(trace.texts.size());
  for (const Range& range : ranges) is_name[range.name] = true;
  for (const auto& scope : trace.scopes) {
    for (const auto& range : scope) is_name[range.name] = true;
  }
  std::set<std::string> names;
  for (size_t text = 0; text < is_name.size(); ++text) {
    if (is_name[text]) names.emplace(WithoutCallSuffix(trace.texts[text]));
  }
  // PyTorch's many operators would crowd out the program's own ranges.
  const size_t operators = std::erase_if(names, IsOperator);
  return absl::NotFoundError(absl::StrCat(
      "no NVTX range is named '", wanted, "'. The ranges are: ", ListSome(names),
      operators > 0 ? absl::StrCat(", besides ", operators, " operators of PyTorch") : ""));
}

// For a name that ends in /N. Ranks take the same steps, so each process counts for itself.
absl::Status AddNumbered(const std::string& wanted, const Trace& trace,
                         const EventList<Range>& ranges,
                         std::vector<std::vector<Interval>>& times) {
  const size_t slash = wanted.rfind('/');
  const auto index =
      slash == std::string::npos ? std::nullopt : ParseCount(wanted.substr(slash + 1));
  if (!index) return NoSuchRange(wanted, trace, ranges);
  std::vector<uint64_t> counts(trace.processes.size());
  uint64_t most = 0;
  for (const Range& range : InstancesOf(wanted.substr(0, slash), trace, ranges)) {
    const uint32_t process = trace.threads[range.thread].process;
    if (counts[process] == *index) times[process].push_back(range.time);
    most = std::max(most, ++counts[process]);
  }
  if (most == 0) return NoSuchRange(wanted, trace, ranges);
  if (*index < most) return absl::OkStatus();
  return absl::NotFoundError(
      absl::StrCat("there is no range '", wanted, "': its instances are 0 to ", most - 1));
}

absl::StatusOr<NamedRange> FindNamed(const Trace& trace, const EventList<Range>& ranges,
                                     const std::string& wanted) {
  NamedRange found{.has_name = true};
  for (const auto& scope : trace.scopes) {
    found.scopes.push_back(std::any_of(scope.begin(), scope.end(), [&](const auto& range) {
      return IsNamed(range, wanted, trace);
    }));
    found.was_captured = found.was_captured || found.scopes.back();
  }
  const EventList<Range> instances = InstancesOf(wanted, trace, ranges);
  std::vector<std::vector<Interval>> times(trace.processes.size());
  for (const Range& range : instances) {
    AppendMerged(range.time, times[trace.threads[range.thread].process]);
  }
  if (instances.empty() && !found.was_captured) {
    if (absl::Status status = AddNumbered(wanted, trace, ranges, times); !status.ok())
      return status;
  }
  for (std::vector<Interval>& own : times) found.times.emplace_back(std::move(own));
  return found;
}

absl::StatusOr<std::vector<IntervalSet>> FindSteps(const Model& model, StepSpan wanted) {
  std::vector<IntervalSet> times;
  size_t most = 0;
  for (uint32_t process = 0; process < model.processes.size(); ++process) {
    const Loop* loop = model.steps().Of(process);
    const size_t count = loop == nullptr ? 0 : loop->steps.size();
    std::vector<Interval> own;
    for (size_t i = wanted.first; loop != nullptr && i < std::min<uint64_t>(wanted.end, count);
         ++i) {
      AppendMerged(loop->steps[i].cpu, own);
    }
    times.emplace_back(std::move(own));
    most = std::max(most, count);
  }
  if (most == 0) return absl::NotFoundError("--steps cannot work: " + std::string(kNoLoop));
  if (wanted.first < most) return times;
  return absl::NotFoundError(
      absl::StrCat("there is no step ", wanted.first, ": the steps are 0 to ", most - 1));
}

}  // namespace

absl::Status CheckPlaces(const Filter& filter, const Trace& trace) {
  std::set<std::string> pids;
  std::set<std::string> devices;
  std::set<uint32_t> ranks;
  for (const Process& process : trace.processes) {
    pids.insert(absl::StrCat(process.info.pid));
    for (const auto& [index, device] : process.devices) devices.insert(absl::StrCat(index));
    if (process.rank) ranks.insert(*process.rank);
  }
  if (filter.pid && !pids.contains(absl::StrCat(*filter.pid))) {
    return absl::NotFoundError(
        absl::StrCat("there is no process ", *filter.pid, ". The processes are: ", ListSome(pids)));
  }
  if (filter.device && !devices.contains(absl::StrCat(*filter.device))) {
    return absl::NotFoundError(absl::StrCat("there is no device ", *filter.device,
                                            ". The devices are: ", ListSome(devices)));
  }
  if (filter.rank && !ranks.contains(*filter.rank)) {
    return absl::NotFoundError(
        absl::StrCat("there is no rank ", *filter.rank, ". ",
                     ranks.empty() ? "No job launcher gave these processes one; use --pid."
                                   : "The ranks are: " + absl::StrJoin(ranks, ", ")));
  }
  return absl::OkStatus();
}

absl::StatusOr<NamedRange> FindRange(const Model& model, const Filter& filter) {
  absl::StatusOr<NamedRange> found =
      filter.range.empty() ? NamedRange{.scopes = std::vector<bool>(model.scopes.size())}
                           : FindNamed(model, RangesAtAnyTime(model, filter), filter.range);
  if (!found.ok() || !filter.steps) return found;
  absl::StatusOr<std::vector<IntervalSet>> steps = FindSteps(model, *filter.steps);
  if (!steps.ok()) return steps.status();
  found->steps = *std::move(steps);
  if (!found->has_name) found->times = found->steps;
  for (size_t process = 0; process < found->steps.size(); ++process) {
    found->times[process] = Intersection(found->times[process], found->steps[process]);
  }
  return found;
}

absl::StatusOr<std::vector<bool>> FindKernels(const Trace& trace, const std::string& pattern) {
  const KernelFilter filter(pattern);
  std::vector<std::optional<bool>> by_text(trace.texts.size());
  std::vector<bool> matches;
  for (const Kernel& kernel : trace.kernels) {
    std::optional<bool>& known = by_text[kernel.name];
    if (!known) known = filter.Matches(trace.texts[kernel.name]);
    matches.push_back(*known && filter.MatchesShape(kernel.shape.grid, kernel.shape.block));
  }
  if (std::find(matches.begin(), matches.end(), true) != matches.end()) return matches;
  std::set<std::string> shapes;
  for (const Kernel& kernel : trace.kernels) {
    if (by_text[kernel.name] != true || kernel.shape.grid[0] == 0) continue;
    shapes.insert(DimensionsText(kernel.shape.grid) + "/" + DimensionsText(kernel.shape.block));
  }
  if (!shapes.empty()) {
    return absl::NotFoundError(
        absl::StrCat("no kernel matches -k ", pattern,
                     ". Those of that name have the shapes: ", ListSome(shapes)));
  }
  std::set<std::string> names;
  for (size_t text = 0; text < by_text.size(); ++text) {
    if (by_text[text]) names.insert(FunctionName(trace.texts[text]));
  }
  return absl::NotFoundError(
      absl::StrCat("no kernel matches -k ", pattern, ". The kernels are: ", ListSome(names)));
}

}  // namespace klt::viewer
