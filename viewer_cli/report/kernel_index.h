// Numbers a trace's distinct kernels, the costliest first. The page links to them by these numbers.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "viewer_cli/model/statistics.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer::report {

class KernelIndex {
 public:
  struct Entry {
    uint32_t kernel = 0;  // Into Trace::kernels.
    uint64_t launches = 0;
    std::optional<Summary> times{};
    bool is_profiled = false;
    bool is_group = false;
    uint64_t graph_launches = 0;  // As a node of a graph.
    uint32_t work = kNoEvent;     // Its first launch.
  };

  // What an analysis says of a kernel; what is absent matches any.
  struct Clues {
    std::optional<std::string> grid{};
    std::optional<std::string> block{};
    std::optional<uint32_t> code_variant{};
  };

  explicit KernelIndex(const Trace& trace);

  const std::vector<Entry>& entries() const { return entries_; }
  // For a kernel that was launched or has counters.
  size_t NumberOf(uint32_t kernel) const { return numbers_[kernel]; }
  std::string NameOf(std::string_view symbol) const;
  // Of several, the costliest with counters, or else the costliest.
  std::optional<size_t> Find(std::string_view symbol, const Clues& clues) const;
  std::optional<size_t> Find(std::string_view symbol, const LaunchShape& shape,
                             std::optional<uint32_t> code_variant) const;

 private:
  const Trace& trace_;
  std::vector<Entry> entries_;
  std::vector<size_t> numbers_;
  std::map<std::string_view, std::string> names_;
  // Under the symbol alone, and under it with the grid. Those with counters come first.
  std::map<std::pair<std::string_view, std::optional<std::string>>, std::vector<size_t>> by_name_;
};

}  // namespace klt::viewer::report
