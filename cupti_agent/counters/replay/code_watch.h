#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_set>
#include <vector>

#include "cupti_agent/counters/replay/allocation_watch.h"
#include "cupti_agent/counters/replay/cubin_symbols.h"
#include "cupti_agent/counters/selection/launch.h"

namespace klt::agent {

// Follows the code that the program loads, for the state that comes with it. Variables go into the
// AllocationWatch. Thread-safe.
class CodeWatch {
 public:
  // Of a kernel's whole module, since a cubin does not say which kernel uses what.
  struct Module {
    std::vector<CUdeviceptr> variables{};
    bool calls_printf = false;
  };

  CodeWatch(const DriverLibrary& driver, Subscription& subscription, AllocationWatch& allocations);

  // `function` is loaded. Nothing if its variables are not all known.
  std::optional<Module> ModuleOf(CUfunction function, std::string_view symbol);

  // True also for code that was loaded before the recording began.
  bool MayWait(std::string_view symbol);

  // For each launch that has succeeded: a kernel can pass the address of its variable on.
  void NoteLaunch(const Launch& launch);

  bool has_seen_malloc() const { return has_seen_malloc_; }

 private:
  std::vector<std::shared_ptr<const CubinSymbols>> CubinsWith(std::string_view symbol);

  const DriverLibrary& driver_;
  AllocationWatch& allocations_;
  std::atomic<bool> has_seen_malloc_ = false;
  std::mutex mutex_;
  std::map<uint32_t, std::shared_ptr<const CubinSymbols>> by_module_;
  std::map<CUcontext, std::unordered_set<CUfunction>> launched_;
};

}  // namespace klt::agent
