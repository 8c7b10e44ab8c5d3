// What the rules know of one kernel, and the two models by which they estimate a fix.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "viewer_cli/analysis/diagnosis/kernels/loads.h"
#include "viewer_cli/analysis/occupancy/occupancy.h"
#include "viewer_cli/analysis/source/code_profile.h"

namespace klt::viewer::diagnosis {

// What a well-fed unit sustains, as a share of its peak.
inline constexpr double kReachableLoad = 0.85;

struct Estimate {
  double remaining = 1;  // Of the kernel's time, after the fix.
  std::string model{};
};

class KernelCase {
 public:
  // Without counters, `values` and `code` are empty.
  KernelCase(const LaunchShape& shape, const DeviceInfo& device, LaunchValues values,
             CodeProfile code);

  // A metric's value; 0 if it is missing. A rule asks Has where that would mislead.
  double operator[](std::string_view metric) const { return values[metric].value; }
  bool Has(std::string_view metric) const { return values[metric].is_present(); }
  // The share of the warps' time in this state, such as "barrier".
  double Stall(std::string_view reason) const;

  bool has_loads() const { return Has("sm__throughput@elapsed"); }
  bool has_stalls() const { return Has("smsp__average_warp_latency_per_inst_issued.ratio"); }
  // No unit is busy enough to limit it.
  bool IsWaiting() const;
  // Such kernels have few warps and long waits by design.
  bool IsTunedForTensorCores() const;

  double blocks() const { return SizeOf(shape.grid); }
  double block_threads() const { return SizeOf(shape.block); }
  double instructions() const { return (*this)["smsp__inst_executed.sum"]; }
  double dram_bytes() const;
  // Loads as shares of the kernel's whole time, as if its work were spread over all SMs.
  Loads SpreadLoads() const;

  // For a fix that takes work off the units: the time falls by as much as the busiest one's does.
  // `fix` begins the sentence.
  Estimate ByRelief(const Loads& after, const std::string& fix) const;
  // For a fix that ends waiting: `remaining` of the time is left, unless a unit fills up first.
  // `sentence` lacks its full stop.
  Estimate ByWaits(double remaining, const Loads& after, const std::string& sentence) const;

  const LaunchShape shape;
  const std::optional<Occupancy> occupancy;
  const double sms;  // 0 if unknown.
  const LaunchValues values;
  const CodeProfile code;
  const double sm_activity;  // The share of the time in which the average SM has work.
  const Loads loads;

 private:
  double FindSmActivity() const;
};

// 0 for a whole of 0.
inline double Ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }
std::string PercentText(double share);  // "43%".
std::string RoundText(double value);    // "2.5", "17" or "4,096".

}  // namespace klt::viewer::diagnosis
