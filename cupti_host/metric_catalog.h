// CUPTI's host API: the metrics of a chip, and how to collect and evaluate them. Needs no GPU.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cupti_host/cupti_library.h"

namespace klt {

struct MetricDescription {
  std::string name{};
  std::string unit{};
  std::string description{};
  CUpti_MetricType type = CUPTI_METRIC_TYPE_COUNTER;
};

struct CounterConfig {
  std::vector<uint8_t> image{};
  uint32_t passes = 0;
};

// How the first passes find the caches. CUPTI's kernel replay empties them.
enum class FirstPasses : uint8_t { kAsOthers, kCold };

// CUPTI patches the kernels for such a metric. It has passes of its own, in which kernels run one
// at a time.
bool NeedsPatchedCode(std::string_view metric);

// Everything here throws Failure.
class MetricCatalog {
 public:
  static std::vector<std::string> Chips(const CuptiLibrary& cupti);

  // `availability`, from a live context, narrows the catalogue to what that GPU may count.
  MetricCatalog(const CuptiLibrary& cupti, std::string chip, std::vector<uint8_t> availability = {},
                CUpti_ProfilerType use = CUPTI_PROFILER_TYPE_RANGE_PROFILER);
  ~MetricCatalog();
  MetricCatalog(const MetricCatalog&) = delete;
  MetricCatalog& operator=(const MetricCatalog&) = delete;

  const std::string& chip() const { return chip_; }
  const std::vector<uint8_t>& availability() const { return availability_; }

  // Such as "dram__bytes_read".
  std::vector<std::string> BaseNames() const;
  // What completes a base name, such as ".sum" and ".sum.per_second".
  std::vector<std::string> Suffixes(const MetricDescription& base) const;
  // Takes a base name or a complete one.
  std::optional<MetricDescription> Find(const std::string& name) const;

  // Schedules the metrics into passes. Call it once: CUPTI adds to what it scheduled before.
  CounterConfig Configure(std::span<const char*> names, FirstPasses first = FirstPasses::kAsOthers);
  // Of the passes that Configure gives, none after so many runs patched code.
  uint32_t BoundPatchedPasses(std::span<const char*> names) const;
  std::vector<double> Evaluate(std::span<const uint8_t> counter_data, size_t range,
                               std::span<const char*> names) const;

 private:
  const CuptiLibrary& cupti_;
  const std::string chip_;
  const std::vector<uint8_t> availability_;
  CUpti_Profiler_Host_Object* host_ = nullptr;
};

}  // namespace klt
