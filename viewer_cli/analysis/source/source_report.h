// What `source` shows of each profiled launch, and its tables.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "viewer_cli/analysis/source/code_profile.h"
#include "viewer_cli/analysis/source/source_texts.h"
#include "viewer_cli/model/triton.h"
#include "viewer_cli/table/table.h"

namespace klt::viewer {

struct SourceRequest {
  std::vector<std::string> folders{};
  bool has_instructions = false;
};

struct LaunchSource {
  std::string kernel{};  // A symbol.
  uint64_t launch = 0;
  uint32_t pid = 0;
  std::optional<TritonVariant> triton{};
  CodeProfile code{};
  std::vector<const SourceText*> texts{};  // For each of code.files.
  std::vector<std::string> warnings{};     // Of missing lines, source or disassembly.

  std::optional<std::string_view> TextOf(CodeLine place) const {
    return texts[place.file]->Line(place.line);
  }
};

// The launches that have values by instruction; the costliest kernel's come first, and those that
// Triton's autotuner only tried come last.
void ForEachLaunchSource(const Model& trace, const SourceRequest& request,
                         const std::function<void(const LaunchSource&)>& visit);

// The cost of each function's instructions that have no line, by CodeProfile::functions.
std::map<uint32_t, CodeCost> CostsWithoutLine(const CodeProfile& code);

struct SourceTables {
  // `trace` gives the stall reasons, which are columns.
  explicit SourceTables(const Trace& trace);

  void Add(const LaunchSource& launch, bool has_instructions);

  std::vector<std::string> stall_reasons;
  Table launches;
  Table files;
  Table lines;  // Hottest first, and then what is charged nothing, and what has no line.
  Table instructions;
};

}  // namespace klt::viewer
