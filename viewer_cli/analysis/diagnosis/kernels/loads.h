// How busy a kernel keeps each unit of the GPU: what every estimate of a speed-up rests on.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "viewer_cli/analysis/sections/launch_values.h"

namespace klt::viewer::diagnosis {

enum class Unit : uint8_t {
  kIssue,
  kInteger,
  kFp32,
  kFp64,
  kSpecial,
  kTensor,
  kLoadStore,
  kOtherInSm,  // An SM's throughput, where none of the above explains it.
  kL1,
  kLink,  // Between an SM and L2.
  // All SMs share these.
  kL2,
  kAtomics,
  kDram,
};
inline constexpr size_t kUnits = static_cast<size_t>(Unit::kDram) + 1;

constexpr bool IsInSm(Unit unit) { return unit < Unit::kL2; }
std::string_view UnitName(Unit unit);

// Shares of each unit's peak, from 0 to 1. An SM's units count only while that SM has work.
class Loads {
 public:
  Loads() = default;
  // `sm_activity` is the share of the kernel's time in which the average SM has work.
  Loads(const LaunchValues& values, double sm_activity);

  double& operator[](Unit unit) { return shares_[static_cast<size_t>(unit)]; }
  double operator[](Unit unit) const { return shares_[static_cast<size_t>(unit)]; }

  void Scale(std::initializer_list<Unit> units, double factor);
  void ScaleSm(double factor);

  Unit busiest() const;
  double highest() const { return (*this)[busiest()]; }

 private:
  std::array<double, kUnits> shares_{};
};

}  // namespace klt::viewer::diagnosis
