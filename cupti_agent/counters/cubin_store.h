#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "cupti_agent/cupti/subscription.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

// Copies of the machine code that the program has loaded. CUPTI shows it only at that moment, and
// code that was compiled at run time exists nowhere else. Thread-safe.
class CubinStore {
 public:
  CubinStore(const CuptiLibrary& cupti, Subscription& subscription);

  // The SASS Metrics API gives only the lower half of a cubin's id. 0 if there is no such cubin.
  uint64_t WholeId(uint32_t lower_half);

  // Puts the cubin into the trace, once. Returns false if it is not here.
  bool Write(uint64_t id, TraceWriter& writer);

 private:
  struct Cubin {
    uint64_t id = 0;
    std::shared_ptr<const std::string> bytes{};
  };

  void Add(const CUpti_ModuleResourceData& module);
  void Remove(uint32_t module);

  const CuptiLibrary& cupti_;
  std::mutex mutex_;
  std::map<uint32_t, Cubin> by_module_;
  size_t kept_bytes_ = 0;
  std::set<uint64_t> written_;
};

}  // namespace klt::agent
