// The text of the files that a kernel's lines name: from the trace, or from this machine.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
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
  std::string warning{};  // Sentences for the user; empty if all is well.

  // From 1. Nothing beyond the file's end.
  std::optional<std::string_view> Line(uint32_t number) const;
};

std::vector<std::string> SplitLines(std::string_view content);

// Nothing unless it is a regular file, of a size that source can have.
std::optional<SourceFile> ReadSourceFile(const std::string& path);

// Puts the Python files that these folders have, by any tail of their paths, among the trace's own.
void AddPythonFiles(const std::vector<std::string>& folders, Trace& trace);

class SourceTexts {
 public:
  // `folders` are searched first, each for every tail of a file's path, the longest first. Then
  // come the trace's own copy, the path itself, and the current folder.
  explicit SourceTexts(const Trace& trace, std::vector<std::string> folders = {});

  // Valid as long as this object.
  const SourceText& Of(const CodeFile& file);

 private:
  SourceText Find(const CodeFile& file) const;

  const Trace& trace_;
  std::vector<std::string> folders_;
  std::map<std::tuple<std::string, uint64_t, int64_t>, SourceText> texts_;
};

}  // namespace klt::viewer
