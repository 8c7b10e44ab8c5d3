#include "cupti_agent/counters/selection/launch_selector.h"

#include <algorithm>
#include <vector>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "cupti_agent/tracing/nvtx_recorder.h"

namespace klt::agent {

LaunchSelector::LaunchSelector(const CounterOptions& options, PlaceFinder place_of)
    : place_of_(std::move(place_of)),
      options_(options),
      filter_(options.kernel_filter, options.name_base),
      id_name_(options.kernel_id.value_or(KernelId{}).name, options.name_base),
      id_invocation_(options.kernel_id.value_or(KernelId{}).invocation, NameBase::kMangled),
      included_ranges_(options.nvtx_includes.begin(), options.nvtx_includes.end()),
      excluded_ranges_(options.nvtx_excludes.begin(), options.nvtx_excludes.end()) {
  for (const PickedLaunch& pick : options.picks)
    launches_before_pick_[pick.key] = pick.earlier_launches;
}

LaunchSelector::Function& LaunchSelector::FunctionOf(const Launch& launch) {
  // Outside a graph, the runtime launches a kernel by its CUkernel.
  const bool takes_other = launch.other_handle != nullptr && !functions_.contains(launch.function);
  Function& function =
      functions_[takes_other ? launch.other_handle : launch.function][launch.context];
  if (function.name != nullptr && function.name->first == launch.symbol) return function;
  auto name = names_.find(launch.symbol);
  if (name == names_.end()) {
    const Name facts{.matches = filter_.Matches(launch.symbol) && id_name_.Matches(launch.symbol),
                     .waits_for_peers = WaitsForPeers(launch.symbol),
                     .hash = LaunchKey::Hash(launch.symbol)};
    name = names_.emplace(launch.symbol, facts).first;
  }
  function = {.name = &*name, .variant = name->second.variant_counts[launch.context]++};
  return function;
}

bool LaunchSelector::IsInWantedRanges(const Launch& launch) const {
  if (!uses_ranges()) return true;
  OpenRanges open = NvtxRecorder::Get().RangesOpenHere();
  if (const std::vector<ScopeRange>* captured = launch.captured_ranges) {
    open.pushed.insert(open.pushed.end(), captured->begin(), captured->end());
  }
  const auto any_matches = [&](const std::vector<RangePattern>& patterns) {
    return std::any_of(patterns.begin(), patterns.end(),
                       [&](const RangePattern& pattern) { return pattern.Matches(open); });
  };
  return (included_ranges_.empty() || any_matches(included_ranges_)) &&
         !any_matches(excluded_ranges_);
}

bool LaunchSelector::Matches(const Launch& launch, const Name& name) {
  if (!name.matches || !filter_.MatchesShape(launch.grid, launch.block) ||
      !id_name_.MatchesShape(launch.grid, launch.block) ||
      launches_ <= options_.skip_before_match || !IsInWantedRanges(launch)) {
    return false;
  }
  const std::optional<KernelId>& id = options_.kernel_id;
  if (!options_.devices.empty() || (id && (id->context || id->stream))) {
    const StreamKey place = place_of_(launch);
    if (!options_.devices.empty() && !options_.devices.contains(place.device)) return false;
    if (id && (id->context.value_or(place.context) != place.context ||
               id->stream.value_or(place.id) != place.id))
      return false;
  }
  const LaunchKey key{name.hash, launch.grid, launch.block, launch.dynamic_shared_bytes};
  if (id) return id_invocation_.Matches(std::to_string(++invocations_[key]));
  if (options_.picks.empty()) return true;
  const auto pick = launches_before_pick_.find(key);
  if (pick == launches_before_pick_.end()) return false;
  if (pick->second > 0) {
    --pick->second;
    return false;
  }
  reached_picks_.insert(key);
  return true;  // Later ones match too, in case this one cannot be replayed.
}

LaunchSelector::Decision LaunchSelector::Consider(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  Function& function = FunctionOf(launch);
  const Name& name = function.name->second;
  Decision decision{.launch = launches_++,
                    .code_variant = function.variant,
                    .symbol = function.name->first,
                    .symbol_hash = name.hash,
                    .waits_for_peers = name.waits_for_peers};
  if (!Matches(launch, name) || matching_launches_++ < options_.launch_skip) return decision;
  if (chosen_ == options_.launch_count) return decision;
  const bool names_invocations = options_.kernel_id && !options_.kernel_id->invocation.empty();
  if (name.waits_for_peers) {
    decision.choice = Choice::kWaitsForPeers;
  } else if (options_.every_launch || names_invocations ||
             function.chosen_shapes.emplace(launch.grid, launch.block, launch.dynamic_shared_bytes)
                 .second) {
    if (IsOverBudget()) {
      over_budget_.insert(&function.name->first);
    } else {
      decision.choice = Choice::kReplay;
      ++chosen_;
    }
  }
  return decision;
}

void LaunchSelector::Withdraw(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  FunctionOf(launch).chosen_shapes.erase({launch.grid, launch.block, launch.dynamic_shared_bytes});
  --chosen_;
}

void LaunchSelector::SetSpent(int64_t time_ns) {
  const std::lock_guard lock(mutex_);
  spent_ns_ = time_ns;
}

bool LaunchSelector::HasBudgetFor(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  if (IsOverBudget()) over_budget_.insert(&FunctionOf(launch).name->first);
  return !IsOverBudget();
}

bool LaunchSelector::IsExhausted() {
  const std::lock_guard lock(mutex_);
  return chosen_ == options_.launch_count || IsOverBudget();
}

void LaunchSelector::WatchFunctionHandles(Subscription& subscription) {
  subscription.OnSuccess<cuModuleGetFunction_params>(
      CUPTI_DRIVER_TRACE_CBID_cuModuleGetFunction,
      [this](const auto& params, CUcontext) { NoteOwner(*params.hfunc, params.hmod); });
  subscription.OnSuccess<cuLibraryGetKernel_params>(
      CUPTI_DRIVER_TRACE_CBID_cuLibraryGetKernel,
      [this](const auto& params, CUcontext) { NoteOwner(*params.pKernel, params.library); });
  subscription.OnSuccess<cuKernelGetFunction_params>(
      CUPTI_DRIVER_TRACE_CBID_cuKernelGetFunction,
      [this](const auto& params, CUcontext) { NoteOwner(*params.pFunc, params.kernel); });
  subscription.OnSuccess<cuModuleUnload_params>(
      CUPTI_DRIVER_TRACE_CBID_cuModuleUnload,
      [this](const auto& params, CUcontext) { ForgetHandlesOf(params.hmod); });
  subscription.OnSuccess<cuLibraryUnload_params>(
      CUPTI_DRIVER_TRACE_CBID_cuLibraryUnload,
      [this](const auto& params, CUcontext) { ForgetHandlesOf(params.library); });
}

void LaunchSelector::NoteOwner(const void* handle, const void* owner) {
  const std::lock_guard lock(mutex_);
  handles_by_owner_[owner].insert(handle);
}

void LaunchSelector::ForgetHandlesOf(const void* owner) {
  const std::lock_guard lock(mutex_);
  std::vector<const void*> doomed = {owner};
  while (!doomed.empty()) {
    const auto owned = handles_by_owner_.extract(doomed.back());
    functions_.erase(doomed.back());
    doomed.pop_back();
    if (owned) doomed.insert(doomed.end(), owned.mapped().begin(), owned.mapped().end());
  }
}

std::optional<Notice> LaunchSelector::ExplainEmptySelection() {
  const std::lock_guard lock(mutex_);
  if (chosen_ > 0 || matching_launches_ > options_.launch_skip) return std::nullopt;
  const auto because = [](const std::string& reason) {
    return Notice{notice::kNoKernelMatched, "no counters were taken: " + reason};
  };
  if (launches_ == 0) {
    return because(
        "the program launched no kernel, other than in CUDA graphs that ran as a whole.");
  }
  if (matching_launches_ > 0) {
    return because("-s skips " + std::to_string(options_.launch_skip) + " launches, and only " +
                   std::to_string(matching_launches_) + " matched. Lower -s.");
  }
  std::set<std::string> distinct;
  for (const auto& [symbol, name] : names_) distinct.insert(FunctionName(symbol));
  if (!included_ranges_.empty()) {
    return because("no launch that passes the other options was inside --nvtx-include " +
                   Join(options_.nvtx_includes, " or ") +
                   ". `kernelight stats` lists the ranges; a push/pop range holds only the "
                   "launches of its own thread.");
  }
  const bool is_by_name_alone = options_.picks.empty() && !options_.kernel_id &&
                                excluded_ranges_.empty() && options_.devices.empty() &&
                                options_.skip_before_match == 0;
  if (!is_by_name_alone) {
    return because("none of the " + std::to_string(launches_) +
                   " launches passed all the options that choose them. The program launched: " +
                   ListSome(distinct) + ".");
  }
  return because("no kernel matched -k " + options_.kernel_filter + ". The program launched: " +
                 ListSome(distinct) + ". Give -k one of these, or regex:EXPRESSION.");
}

std::optional<Notice> LaunchSelector::ExplainOmissions() {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> reasons;
  if (!over_budget_.empty()) {
    std::set<std::string> names;
    for (const std::string* symbol : over_budget_) names.insert(FunctionName(*symbol));
    reasons.push_back("--budget ran out before launches of: " + ListSome(names) +
                      ". Raise it, or choose with -k or --top.");
  }
  if (const size_t missed = options_.picks.size() - reached_picks_.size();
      missed > 0 && chosen_ > 0) {
    reasons.push_back("the run ended before the launch that --top chose of " +
                      std::to_string(missed) +
                      " of its kernels. Give it the arguments and the window that --from had.");
  }
  if (reasons.empty()) return std::nullopt;
  return Notice{notice::kKernelsLeftOut, Join(reasons, " Also, ")};
}

}  // namespace klt::agent
