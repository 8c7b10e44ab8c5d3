// Native call stacks as people read them.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "viewer_cli/symbols/symbolizer.h"

namespace klt::viewer {

// "main (app.cu:12)", "main (app+0x1a2b)" or "app+0x1a2b".
std::string FrameText(const Trace& trace, const SourceFrame& frame, bool is_brief);

struct NativeFrame {
  std::string label{};
  std::string function{};
  std::string file{};
  uint32_t line = 0;  // 0, and no file, if it is not known.
};

// Stacks are outermost first, from `main` on, and valid as long as this object.
class NativeFrames {
 public:
  explicit NativeFrames(const Trace& trace) : trace_(trace), symbolizer_(trace) {}

  // Up to the program's own line that made the call. `kernel` is the symbol of what it launched.
  const std::vector<NativeFrame>& OfCall(const Call& call, std::string_view kernel);
  const std::vector<NativeFrame>& OfSample(const Slice& slice);

 private:
  std::vector<NativeFrame> Describe(std::span<const SourceFrame> frames) const;

  const Trace& trace_;
  Symbolizer symbolizer_;
  std::map<uint32_t, std::vector<NativeFrame>> of_calls_;  // Both by stack.
  std::map<uint32_t, std::vector<NativeFrame>> of_samples_;
};

}  // namespace klt::viewer
