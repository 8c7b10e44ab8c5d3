// One report of a job, put together from the tables of its ranks.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/analysis/stats/distribution.h"
#include "viewer_cli/analysis/stats/reports.h"

namespace klt::viewer {

// What several ranks say in notes. Those that differ only in their numbers are said once.
class RankNotes {
 public:
  void Add(std::optional<uint32_t> rank, const std::vector<std::string>& notes);
  std::vector<std::string> Merged() const;

 private:
  struct Note {
    std::string text{};
    std::optional<uint32_t> rank{};
    size_t ranks = 0;
    bool differs = false;
  };

  std::vector<Note> notes_;
  std::map<std::string, size_t> places_;
};

class MergedTable {
 public:
  explicit MergedTable(Report::Reduction reduction) : reduction_(reduction) {}

  // Takes the report's own table, made with ReportOptions::keeps_values.
  void Add(std::optional<uint32_t> rank, const Table& part);
  Table Finish(const ReportOptions& options) &&;

 private:
  struct Sum {
    Row labels{};
    uint64_t count = 0;
    uint64_t timed = 0;
    double estimated = 0;
    Summary summary{};
    double squares = 0;  // Of the differences from the mean.
    Distribution values{};
  };

  void AddToSum(const Row& row, Sum& sum) const;
  void FinishSums();
  void FoldRows();

  Report::Reduction reduction_;
  Table table_;
  RankNotes notes_;
  std::map<std::vector<std::string>, Sum> sums_;  // By the labels that are texts.
};

}  // namespace klt::viewer
