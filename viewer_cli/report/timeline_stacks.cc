#include "viewer_cli/report/timeline_stacks.h"

#include <span>

#include "viewer_cli/model/python_lines.h"

namespace klt::viewer::report {

uint32_t TimelineStacks::Add(uint32_t caller, const std::string& label, const std::string& file,
                             uint32_t line, bool is_own) {
  const auto [place, is_new] = place_numbers_.try_emplace({label, file}, places_.size());
  if (is_new) {
    places_.push_back(
        Json::Object({{"label", label}, {"file", file}, {"line", line}, {"isOwn", is_own}}));
  }
  frames_.insert(frames_.end(), {caller, place->second});
  return frames_.size() / 2;
}

uint32_t TimelineStacks::OfPython(uint32_t stack) {
  if (stack == 0 || of_python_[stack] != 0) return of_python_[stack];
  uint32_t caller = 0;
  for (const uint32_t index : FramesOf(trace_, stack)) {
    const PythonFrame& frame = trace_.python_frames[index];
    if (of_python_[index] == 0) {
      const CodeKind kind = trace_.python().FileOf(frame).kind;
      const bool is_module = frame.module_class != 0;
      of_python_[index] =
          Add(caller, is_module ? ModuleLabel(trace_, index) : PythonLabel(trace_, index),
              is_module ? "" : trace_.texts[frame.file], frame.line,
              kind == CodeKind::kOwn || kind == CodeKind::kLibrary || frame.is_backward_node ||
                  is_module);
    }
    caller = of_python_[index];
  }
  return caller;
}

// Under a Python stack, the native frames are mostly the interpreter's, so the innermost must do.
uint32_t TimelineStacks::WithNative(uint32_t python, const std::vector<NativeFrame>& frames) {
  if (frames.empty()) return python;
  const auto [entry, is_new] = with_native_.try_emplace({python, &frames}, python);
  if (!is_new) return entry->second;
  for (const NativeFrame& frame : std::span(frames).last(python != 0 ? 1 : frames.size())) {
    entry->second = Add(entry->second, frame.label, frame.file, frame.line, true);
  }
  return entry->second;
}

uint32_t TimelineStacks::Of(const Bar& bar) {
  if (trace_.python_frames.size() == 1 && trace_.stacks.size() == 1) return 0;
  if (bar.kind == BarKind::kSlice) {
    const Slice slice = trace_.slices[bar.event];
    return WithNative(OfPython(slice.python_stack), native_.OfSample(slice));
  }
  if (bar.kind == BarKind::kCall) {
    const Call call = trace_.calls[bar.event];
    return WithNative(OfPython(call.python_stack), native_.OfCall(call, ""));
  }
  if (bar.kind > BarKind::kTransfer) return 0;
  const GpuWork item = trace_.work[bar.event];
  const uint32_t python = OfPython(PythonStackOf(trace_, item));
  const uint32_t call = trace_.stacks.size() > 1 ? trace_.links().CallOf(item.id) : kNoEvent;
  if (call == kNoEvent) return python;
  return WithNative(python, native_.OfCall(trace_.calls[call],
                                           item.is_kernel ? trace_.KernelName(item.detail) : ""));
}

std::string TimelineStacks::LabelOf(const Slice& sample) {
  if (sample.python_stack != 0) return PythonLabel(trace_, PythonLineOf(trace_, sample));
  const std::vector<NativeFrame>& frames = native_.OfSample(sample);
  if (frames.empty()) return "";
  return frames.back().function.empty() ? frames.back().label : FunctionOf(frames.back().function);
}

Json TimelineStacks::Data() const {
  return Json::Object({{"frames", frames_}, {"places", places_}});
}

}  // namespace klt::viewer::report
