#include "cupti_agent/tracing/activity_switches.h"

#include "cupti_agent/cupti/call_selection.h"

namespace klt::agent {
namespace {

// Transfers only. There are many more page faults, and each migration names its cause.
CUptiResult ChooseMigrations(const CuptiLibrary& cupti) {
  const auto of = [](CUpti_ActivityUnifiedMemoryCounterKind kind) {
    return CUpti_ActivityUnifiedMemoryCounterConfig{
        .scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES,
        .kind = kind,
        .deviceId = 0,
        .enable = 1};
  };
  std::array<CUpti_ActivityUnifiedMemoryCounterConfig, 3> counters = {
      of(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD),
      of(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH),
      of(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD)};
  return cupti.ActivityConfigureUnifiedMemoryCounter.Try(counters.data(),
                                                         uint32_t{counters.size()});
}

}  // namespace

void ActivitySwitches::TurnOn() {
  const std::lock_guard lock(mutex_);
  try {
    if (options_.calls == CallSelection::kThoseThatMatter) EnableSelectedCalls();
    if (options_.calls == CallSelection::kAll) {
      EnableKind(CUPTI_ACTIVITY_KIND_RUNTIME);
      EnableKind(CUPTI_ACTIVITY_KIND_DRIVER);
    }
    if (options_.allocations) EnableKind(CUPTI_ACTIVITY_KIND_MEMORY2);
    if (!options_.gpu_work) return;
    for (const CUpti_ActivityKind kind : kKindsOfGpuWork) EnableKind(kind);
    for (auto& [kind, result] : demanded_) {
      if (result == CUPTI_SUCCESS) result = EnableDemanded(kind);
    }
    is_on_ = true;
  } catch (...) {
    Undo();
    throw;
  }
}

void ActivitySwitches::TurnOff() {
  const std::lock_guard lock(mutex_);
  Undo();
}

CUptiResult ActivitySwitches::Demand(CUpti_ActivityKind kind) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = demanded_.try_emplace(kind, CUPTI_SUCCESS);
  if (!is_new) return entry->second;
  // Also while nothing records, since this may be the only chance to tell of a refusal.
  entry->second = EnableDemanded(kind);
  if (!is_on_) Undo();
  return entry->second;
}

void ActivitySwitches::Wish(CUpti_ActivityKind kind) {
  const std::lock_guard lock(mutex_);
  demanded_.try_emplace(kind, CUPTI_SUCCESS);
}

void ActivitySwitches::Undo() {
  for (; !undo_.empty(); undo_.pop_back()) undo_.back()();
  is_on_ = false;
}

CUptiResult ActivitySwitches::EnableDemanded(CUpti_ActivityKind kind) {
  CUptiResult result = CUPTI_SUCCESS;
  if (kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) result = ChooseMigrations(cuda_.cupti);
  if (result == CUPTI_SUCCESS) result = cuda_.cupti.ActivityEnable.Try(kind);
  if (result == CUPTI_SUCCESS) {
    undo_.emplace_back([this, kind] { cuda_.cupti.ActivityDisable.Tolerate(kind); });
  }
  return result;
}

void ActivitySwitches::EnableKind(CUpti_ActivityKind kind) {
  cuda_.cupti.ActivityEnable(kind);
  undo_.emplace_back([this, kind] { cuda_.cupti.ActivityDisable.Tolerate(kind); });
}

void ActivitySwitches::EnableSelectedCalls() {
  const auto enable = [this](const auto& set_enabled, const std::vector<CUpti_CallbackId>& ids) {
    for (const CUpti_CallbackId id : ids) {
      if (!set_enabled.IfKnown(id, uint8_t{1})) continue;
      undo_.emplace_back([&set_enabled, id] { set_enabled.Tolerate(id, uint8_t{0}); });
    }
  };
  enable(cuda_.cupti.ActivityEnableRuntimeApi, SelectedRuntimeCalls(cuda_.runtime_calls));
  enable(cuda_.cupti.ActivityEnableDriverApi, SelectedDriverCalls(cuda_.driver_calls));
}

}  // namespace klt::agent
