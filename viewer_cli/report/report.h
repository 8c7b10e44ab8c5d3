// A trace as one HTML file. Each *_data.cc here turns what the analyses return into a part of the
// page's data, which page/data.d.ts describes. The page only draws it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/analysis/comparison/comparison.h"
#include "viewer_cli/analysis/diagnosis/diagnosis.h"
#include "viewer_cli/trace/filter.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer::report {

inline constexpr uint64_t kDefaultMostEvents = 2'000'000;

struct Baseline {
  std::string name;
  const Model& trace;
  const diagnosis::Diagnosis& diagnosis;
  const comparison::Comparison& comparison;
};

struct Subject {
  std::string name;
  const Model& trace;
  const Filter& filter;
  const diagnosis::Diagnosis& diagnosis;
  std::string filter_flags{};
  std::string command{};  // That makes this report, without --time and -o.
  uint64_t most_events = kDefaultMostEvents;
  bool shows_source = true;
  std::vector<std::string> source_folders{};
  const Baseline* baseline = nullptr;
};

struct Page {
  std::string html;
  std::vector<std::string> omissions;  // What did not fit, and how to get it.
};

Page BuildPage(const Subject& subject);

}  // namespace klt::viewer::report
