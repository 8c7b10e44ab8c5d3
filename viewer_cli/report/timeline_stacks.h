// The stacks of the timeline's events, as one tree of frames.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>
#include <vector>

#include "viewer_cli/analysis/source/native_frames.h"
#include "viewer_cli/analysis/timeline/timeline.h"
#include "viewer_cli/model/model.h"
#include "viewer_cli/report/json.h"

namespace klt::viewer::report {

class TimelineStacks {
 public:
  explicit TimelineStacks(const Model& trace) : trace_(trace), native_(trace) {}

  // Its innermost frame, counted from 1; 0 if it has no stack.
  uint32_t Of(const Bar& bar);
  // Where a sample found its thread: the user's line, or else the innermost function.
  std::string LabelOf(const Slice& sample);

  Json Data() const;

 private:
  uint32_t OfPython(uint32_t stack);
  uint32_t WithNative(uint32_t python, const std::vector<NativeFrame>& frames);
  uint32_t Add(uint32_t caller, const std::string& label, const std::string& file, uint32_t line,
               bool is_own);

  const Model& trace_;
  NativeFrames native_;
  std::vector<uint32_t> of_python_ = std::vector<uint32_t>(trace_.python_frames.size());
  absl::flat_hash_map<std::pair<uint32_t, const void*>, uint32_t> with_native_;
  absl::flat_hash_map<std::pair<std::string, std::string>, uint32_t> place_numbers_;
  std::vector<Json> places_;
  std::vector<uint32_t> frames_;  // For each, its caller and its place.
};

}  // namespace klt::viewer::report
