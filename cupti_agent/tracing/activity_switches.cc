#include "cupti_agent/tracing/activity_switches.h"

#include "cupti_agent/cupti/call_selection.h"

namespace klt::agent {

void ActivitySwitches::TurnOn() {
  try {
    if (options_.calls == CallSelection::kThoseThatMatter) EnableSelectedCalls();
    if (options_.calls == CallSelection::kAll) {
      EnableKind(CUPTI_ACTIVITY_KIND_RUNTIME);
      EnableKind(CUPTI_ACTIVITY_KIND_DRIVER);
    }
    if (options_.allocations) EnableKind(CUPTI_ACTIVITY_KIND_MEMORY2);
    if (!options_.gpu_work) return;
    for (const CUpti_ActivityKind kind : kKindsOfGpuWork) EnableKind(kind);
  } catch (...) {
    TurnOff();
    throw;
  }
}

void ActivitySwitches::TurnOff() {
  for (; !undo_.empty(); undo_.pop_back()) undo_.back()();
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
