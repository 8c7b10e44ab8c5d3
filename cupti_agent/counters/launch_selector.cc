#include "cupti_agent/counters/launch_selector.h"

#include <vector>

#include "proto/text.h"

namespace klt::agent {
namespace {

constexpr size_t kNamesToList = 20;

// Replayed alone, such a kernel waits for ever for its twins on the other GPUs.
bool WaitsForPeers(std::string_view symbol) {
  const std::string function = FunctionName(symbol);
  return function.starts_with("nccl") || function.starts_with("nvshmem");
}

}  // namespace

LaunchSelector::LaunchSelector(const CounterOptions& options)
    : options_(options), filter_(options.kernel_filter) {}

LaunchSelector::Function& LaunchSelector::FunctionOf(const Launch& launch) {
  Function& function = functions_[launch.function][launch.context];
  if (function.name != nullptr && function.name->first == launch.symbol) return function;
  auto name = names_.find(launch.symbol);
  if (name == names_.end()) {
    const Name facts{.matches = filter_.Matches(launch.symbol),
                     .waits_for_peers = WaitsForPeers(launch.symbol)};
    name = names_.emplace(launch.symbol, facts).first;
  }
  function = {.name = &*name, .variant = name->second.variant_counts[launch.context]++};
  return function;
}

LaunchSelector::Decision LaunchSelector::Consider(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  Function& function = FunctionOf(launch);
  Decision decision{.launch = launches_++, .code_variant = function.variant};
  const Name& name = function.name->second;
  if (!name.matches || matching_launches_++ < options_.launch_skip) return decision;
  if (chosen_ == options_.launch_count) return decision;
  if (name.waits_for_peers) {
    decision.choice = Choice::kWaitsForPeers;
  } else if (options_.every_launch ||
             function.chosen_shapes.emplace(launch.grid, launch.block, launch.dynamic_shared_bytes)
                 .second) {
    decision.choice = Choice::kReplay;
    ++chosen_;
  }
  return decision;
}

void LaunchSelector::Withdraw(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  functions_[launch.function][launch.context].chosen_shapes.erase(
      {launch.grid, launch.block, launch.dynamic_shared_bytes});
  --chosen_;
}

bool LaunchSelector::IsExhausted() {
  const std::lock_guard lock(mutex_);
  return chosen_ == options_.launch_count;
}

void LaunchSelector::NoteOwner(const void* handle, const void* owner) {
  const std::lock_guard lock(mutex_);
  handles_by_owner_[owner].insert(handle);
}

void LaunchSelector::ForgetHandlesOf(const void* owner) {
  const std::lock_guard lock(mutex_);
  ForgetHandle(owner);
}

void LaunchSelector::ForgetHandle(const void* handle) {
  std::vector<const void*> doomed = {handle};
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
        "the program launched no kernel outside CUDA graphs, and only those can be replayed.");
  }
  if (matching_launches_ > 0) {
    return because("-s skips " + std::to_string(options_.launch_skip) + " launches, and only " +
                   std::to_string(matching_launches_) + " matched. Lower -s.");
  }
  std::set<std::string> distinct;
  for (const auto& [symbol, name] : names_) distinct.insert(FunctionName(symbol));
  std::vector<std::string> listed(distinct.begin(), distinct.end());
  if (listed.size() > kNamesToList) {
    listed.resize(kNamesToList);
    listed.push_back("and " + std::to_string(distinct.size() - kNamesToList) + " more");
  }
  return because("no kernel matched -k " + options_.kernel_filter + ". The program launched: " +
                 Join(listed, ", ") + ". Give -k one of these, or regex:EXPRESSION.");
}

}  // namespace klt::agent
