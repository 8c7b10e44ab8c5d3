#pragma once

#include "viewer_cli/analysis/source/code_profile.h"
#include "viewer_cli/analysis/source/source_texts.h"
#include "viewer_cli/report/json.h"
#include "viewer_cli/report/report.h"

namespace klt::viewer::report {

inline constexpr uint32_t kContextLines = 8;
inline constexpr const char* kWithheldSource = "This report was made with --no-source.";

std::string WithoutTabs(std::string_view line);

struct SourceData {
  Json listing{};  // Null if the launch has no values by instruction.
  Json hottest_line{};
};

// A report is made to be sent, so of each file it holds only the lines around the kernel's own.
class SourceWriter {
 public:
  explicit SourceWriter(const Subject& subject);

  SourceData DataOf(const Counters& launch);

 private:
  Json FileData(const CodeProfile& profile, uint32_t file);

  const bool shows_code_;
  CodeProfiler profiler_;
  SourceTexts texts_;
};

}  // namespace klt::viewer::report
