#include "viewer_cli/analysis/source/native_frames.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "common/base/kernel_name.h"
#include "viewer_cli/symbols/launching_frame.h"

namespace klt::viewer {

std::string FrameText(const Trace& trace, const SourceFrame& frame, bool is_brief) {
  const std::string& path = frame.line != 0 ? frame.file : trace.modules[frame.code.module].path;
  std::string place = is_brief ? path.substr(path.rfind('/') + 1) : path;
  if (frame.line != 0) {
    absl::StrAppend(&place, ":", frame.line);
  } else {
    absl::StrAppend(&place, path.empty() ? "0x" : "+0x", absl::Hex(frame.code.address));
  }
  if (frame.symbol.empty()) return place;
  return absl::StrCat(is_brief ? FunctionName(FunctionOf(frame.symbol)) : FunctionOf(frame.symbol),
                      " (", place, ")");
}

std::vector<NativeFrame> NativeFrames::Describe(std::span<const SourceFrame> frames) const {
  std::vector<NativeFrame> described;
  for (const SourceFrame& frame : frames) {
    described.push_back(
        {FrameText(trace_, frame, /*is_brief=*/true), frame.symbol, frame.file, frame.line});
    if (frame.symbol == "main") break;
  }
  std::ranges::reverse(described);
  return described;
}

const std::vector<NativeFrame>& NativeFrames::OfCall(const Call& call, std::string_view kernel) {
  const auto [entry, is_new] = of_calls_.try_emplace(call.stack);
  if (is_new) entry->second = Describe(LaunchingFrames(trace_, call, kernel, symbolizer_));
  return entry->second;
}

const std::vector<NativeFrame>& NativeFrames::OfSample(const Slice& slice) {
  const auto [entry, is_new] = of_samples_.try_emplace(slice.stack);
  if (is_new) entry->second = Describe(symbolizer_.FramesOf(slice.stack));
  return entry->second;
}

}  // namespace klt::viewer
