// The text of the files that a kernel's lines name: from the trace, or from this machine.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "viewer_cli/analysis/source/code_profile.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

enum class SourceState : uint8_t {
  kMissing,
  kAsCompiled,  // As far as the line tables can tell.
  kTouched,     // It has the compiled file's size, and another time: a copy, or a small edit.
  kChanged,     // Its lines may not be those that were compiled.
};

struct SourceText {
  SourceState state = SourceState::kMissing;
  std::string found_at{};  // Empty if it is from the trace, or missing.
  std::vector<std::string> lines{};
  std::string warning{};  // Sentences for the user; empty if it is as compiled.

  // From 1. Nothing beyond the file's end.
  std::optional<std::string_view> Line(uint32_t number) const;
};

class SourceTexts {
 public:
  // `folders` are searched first, each for every tail of a file's path, the longest first.
  explicit SourceTexts(const Trace& trace, std::vector<std::string> folders = {});

  // Valid as long as this object.
  const SourceText& Of(const CodeFile& file);

 private:
  const Trace& trace_;
  std::vector<std::string> folders_;
  std::map<std::tuple<std::string, uint64_t, int64_t>, SourceText> texts_;
};

}  // namespace klt::viewer
