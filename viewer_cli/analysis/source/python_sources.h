// The text of Python lines: from the trace if `record --python-source` kept it, or from this
// machine.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "viewer_cli/analysis/source/source_texts.h"
#include "viewer_cli/model/model.h"

namespace klt::viewer {

struct PythonLineText {
  std::string text{};  // Without its indentation. Empty unless it is the line that ran.
  // Why there is none, such as "train.py was not found". Empty for code that never had a file.
  std::string problem{};
};

// Reads each file once. Not thread-safe.
class PythonSources {
 public:
  explicit PythonSources(const Model& model) : model_(model) {}

  PythonLineText LineOf(uint32_t frame);
  // What Inductor's comment above a launch says that it does: "compiled: hidden, gelu (addmm,
  // gelu)" has the variables and functions, and then the operators. It is the same for every layer,
  // and empty for other work.
  std::string CompiledLabel(uint32_t stack);
  // All lines of the frame's file, if LineOf has its text.
  std::span<const std::string> FileOf(uint32_t frame);

  // Whether the file, as it is on this machine, may be what the program ran.
  bool IsAsItRan(const SourceFile& file) const;

 private:
  const SourceText& TextOf(uint32_t path);

  const Model& model_;
  std::map<uint32_t, SourceText> texts_;
};

}  // namespace klt::viewer
