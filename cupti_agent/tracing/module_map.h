#pragma once

#include <link.h>

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "proto/events.h"

namespace klt::agent {

// Which executable or library each code address belongs to. Not thread-safe.
class ModuleMap {
 public:
  // The frames point to modules that live as long as this object, even if they are unloaded.
  std::vector<StackFrame> Locate(std::span<const uintptr_t> addresses);

 private:
  struct Segment {
    uintptr_t start;
    uintptr_t load_bias;
    const ModuleInfo* module;
  };

  void RefreshIfStale();
  void Add(const dl_phdr_info& loaded);

  std::map<std::pair<std::string, std::string>, ModuleInfo> modules_;  // By name and build id.
  std::map<uintptr_t, Segment> segments_;                              // By end.
  uint64_t loads_and_unloads_ = 0;
};

}  // namespace klt::agent
