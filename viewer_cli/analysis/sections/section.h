// The sections of `details`, as data. Each has a file of its own in this folder.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/analysis/sections/launch_values.h"
#include "viewer_cli/analysis/sections/sampled_lanes.h"
#include "viewer_cli/table/table.h"

namespace klt::viewer {

struct CodeProfile;
class SourceTexts;

struct Figure : NamedAmount {
  std::string label{};
  std::string meaning{};  // What it is, and what a good value is. If empty, its group's says so.

  bool is_above_100() const { return unit == "%" && amount.value > 100.05; }
};

enum class Layout : uint8_t {
  kList,
  kRanked,  // The largest first, with bars. The terminal leaves out a negligible tail.
};

struct FigureGroup {
  std::string title{};
  std::string meaning{};
  Layout layout = Layout::kList;
  std::vector<Figure> figures{};
};

// In operations and bytes a second.
struct Roofline {
  struct Level {
    std::string name{};
    double peak_bandwidth = 0;
    std::optional<double> intensity{};  // Nothing if no byte moved.
  };
  std::string operation{};
  double achieved = 0;
  double peak = 0;
  std::vector<Level> levels{};
};

// From the kernel outwards.
struct MemoryLevel {
  std::string name{};
  std::vector<Figure> traffic{};  // With the level before: what is read, and what is written.
  std::vector<Figure> state{};
};

struct Section {
  std::vector<FigureGroup> groups{};
  std::vector<std::string> notes{};
  std::optional<Roofline> roofline{};
  std::vector<MemoryLevel> memory_chart{};
  SampledLanes samples{};
  std::vector<Table> tables{};
  bool lacks_more = false;  // Something was not collected that has no figures to say so.
};

struct FigureSpec {
  const char* label;
  std::string metric;
  const char* meaning = "";
};

std::vector<Figure> FiguresOf(const LaunchValues& values, std::initializer_list<FigureSpec> specs);
FigureGroup List(const LaunchValues& values, const std::string& title,
                 std::initializer_list<FigureSpec> specs, const char* meaning = "");
FigureGroup Ranked(const LaunchValues& values, const char* title, const char* meaning,
                   std::initializer_list<FigureSpec> specs);
void SortLargestFirst(FigureGroup& group);

Section SpeedOfLightSection(const LaunchValues& values);
Section RooflineSection(const LaunchValues& values);
Section ComputeWorkloadSection(const LaunchValues& values);
Section MemoryWorkloadSection(const LaunchValues& values);
Section SchedulerSection(const LaunchValues& values);
Section WarpStateSection(const LaunchValues& values);
Section InstructionSection(const LaunchValues& values, const CodeProfile& code);
Section LaunchSection(const LaunchValues& values);
Section OccupancySection(const LaunchValues& values);
Section DistributionSection(const LaunchValues& values);
Section SourceCountersSection(const LaunchValues& values, const CodeProfile& code,
                              SourceTexts& sources);
Section PmSamplingSection(const Counters& launch);
// For counters that were summed from the samples of the whole GPU, with these metrics.
Section PooledSamplingSection(const Counters& pooled, const std::vector<MetricInfo>& metrics);
Section NvlinkSection(const LaunchValues& values, const DeviceInfo& device);
Section NumaSection(const DeviceInfo& device);

// The groups that the verdict takes its cause from.
FigureGroup ComputeBreakdown(const LaunchValues& values);
FigureGroup MemoryBreakdown(const LaunchValues& values);
FigureGroup StallReasons(const LaunchValues& values);

}  // namespace klt::viewer
