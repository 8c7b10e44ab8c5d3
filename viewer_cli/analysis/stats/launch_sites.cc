#include "viewer_cli/analysis/stats/launch_sites.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/kernel_name.h"
#include "viewer_cli/analysis/source/native_frames.h"
#include "viewer_cli/analysis/stats/estimate_marks.h"
#include "viewer_cli/analysis/stats/summary_table.h"
#include "viewer_cli/model/call_stacks.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/symbols/launching_frame.h"

namespace klt::viewer {
namespace {

// The terminal shows this many callers; a Python program's stack has a hundred.
constexpr size_t kCallersShown = 8;

std::string BaseName(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string StackText(const Trace& trace, std::span<const SourceFrame> frames, bool is_brief) {
  std::vector<std::string> parts;
  for (const SourceFrame& frame : frames) {
    if (is_brief && parts.size() > kCallersShown) {
      parts.push_back(absl::StrCat(frames.size() - parts.size(), " more"));
      break;
    }
    parts.push_back(FrameText(trace, frame, is_brief));
    if (is_brief && frame.symbol == "main") break;
  }
  return absl::StrJoin(parts, " <- ");
}

// Innermost first. The brief one has only the user's lines, and the nearest of a library.
std::string PythonStackText(const Model& trace, uint32_t stack, bool is_brief) {
  const PythonSite& site = trace.python().SiteOf(stack);
  std::vector<std::string> parts;
  std::vector<uint32_t> frames = FramesOf(trace, stack);
  std::ranges::reverse(frames);
  for (const uint32_t i : frames) {
    const PythonFrame& frame = trace.python_frames[i];
    const bool matters =
        i == site.library || i == site.backward_node || i == trace.python().SiteOf(i).own;
    if ((is_brief && !matters) || (frame.file == 0 && !frame.is_backward_node)) continue;
    if (is_brief && parts.size() > kCallersShown) break;
    const std::string& function = trace.texts[frame.function];
    const std::string place = is_brief ? BaseName(PythonPlace(trace, i))
                                       : absl::StrCat(trace.texts[frame.file], ":", frame.line);
    parts.push_back(frame.is_backward_node ? function : absl::StrCat(function, " (", place, ")"));
  }
  return absl::StrJoin(parts, " <- ");
}

class Sites {
 public:
  explicit Sites(const Model& trace) : trace_(trace), symbolizer_(trace) {}

  void Add(const Call& call, uint32_t python_stack, const GpuWork& item, bool is_estimated) {
    const uint32_t what = item.is_kernel
                              ? trace_.kernels[item.detail].name
                              : static_cast<uint32_t>(trace_.transfers[item.detail].kind);
    Group*& group = by_stack_[{item.is_kernel, what, call.stack, python_stack}];
    if (group == nullptr) group = &GroupOf(call, python_stack, item);
    group->Add(item, is_estimated);
  }

  Table Finish() && {
    std::vector<Group> groups;
    groups.reserve(by_text_.size());
    for (auto& [key, group] : by_text_) groups.push_back(std::move(group));
    Table table = SummaryTable(std::move(groups), Kind::kDuration, "Instances",
                               {{"", "Name", "name", Kind::kSignature},
                                {"", "Function", "function"},
                                {"", "File", "file"},
                                {"", "Line", "line", Kind::kId},
                                {"", "Stack", "stack"},
                                {"Kernel or copy", "", "", Kind::kSignature},
                                {"Launched from"}});
    // The stack needs the room more than the spread does.
    for (Column& column : table.columns) {
      if (column.drop_order > 0) column.title.clear();
    }
    // It wraps only as the last column, so the estimates go before the terminal's two.
    if (table.columns.back().key == kEstimatedCountKey) {
      const auto move_up = [](auto& cells) {
        std::rotate(cells.end() - 3, cells.end() - 1, cells.end());
      };
      move_up(table.columns);
      std::ranges::for_each(table.rows, move_up);
    }
    table.notes.assign(problems_.begin(), problems_.end());
    return table;
  }

 private:
  // Stacks that read the same are one: a compiler copies code, and processes have their own ids.
  // In a Python program the native frames are mostly the interpreter's, so its line names the site.
  Group& GroupOf(const Call& call, uint32_t python_stack, const GpuWork& item) {
    const std::string name = item.is_kernel ? trace_.KernelName(item.detail)
                                            : OperationName(trace_.transfers[item.detail].kind);
    std::span<const SourceFrame> frames =
        LaunchingFrames(trace_, call, item.is_kernel ? name : "", symbolizer_);
    std::string stack = StackText(trace_, frames, /*is_brief=*/false);
    if (python_stack != 0) {
      absl::StrAppend(&stack, stack.empty() ? "" : " <- ",
                      PythonStackText(trace_, python_stack, /*is_brief=*/false));
    }
    Group& group = by_text_[{name, stack}];
    group.labels = {
        name,
        {},
        {},
        {},
        stack,
        item.is_kernel ? name : std::string(ShortOperationName(trace_.transfers[item.detail].kind)),
        StackText(trace_, frames, /*is_brief=*/true)};
    if (python_stack != 0) {
      const uint32_t line = trace_.python().SiteOf(python_stack).line();
      const PythonFrame& site = trace_.python_frames[line != 0 ? line : python_stack];
      group.labels[1] = trace_.texts[site.function];
      if (site.line != 0) {
        group.labels[2] = trace_.texts[site.file];
        group.labels[3] = Count(site.line);
      }
      // Whoever asked for native stacks wants to see them too.
      const std::string native =
          StackText(trace_, frames.first(std::min<size_t>(frames.size(), 1)), /*is_brief=*/true);
      group.labels[6] = native + (native.empty() ? "" : " <- ") +
                        PythonStackText(trace_, python_stack, /*is_brief=*/line != 0);
      return group;
    }
    if (frames.empty()) {
      problems_.insert("Some stacks end inside CUDA, before they reach the program.");
      return group;
    }
    const SourceFrame& site = frames.front();
    group.labels[1] =
        site.symbol.empty() ? FrameText(trace_, site, /*is_brief=*/true) : FunctionOf(site.symbol);
    if (site.symbol.empty()) {
      problems_.insert("Without names, a stack may begin with frames of the static CUDA runtime.");
    }
    if (site.line != 0) {
      group.labels[2] = site.file;
      group.labels[3] = Count(site.line);
    } else {
      problems_.insert(symbolizer_.WhyNoLine(site));
    }
    return group;
  }

  const Model& trace_;
  Symbolizer symbolizer_;
  std::map<std::pair<std::string, std::string>, Group> by_text_;
  absl::flat_hash_map<std::tuple<bool, uint32_t, uint32_t, uint32_t>, Group*> by_stack_;
  std::set<std::string> problems_;
};

}  // namespace

Table LaunchSiteSummary(const Model& trace) {
  const CallLinks& links = trace.links();
  Sites sites(trace);
  uint64_t without_stack = 0;
  const auto add = [&](const GpuWork& item, bool is_estimated) {
    const uint32_t id = links.CallOf(item.id);
    const Call call = id == kNoEvent ? Call{} : trace.calls[id];
    if (const uint32_t python_stack = PythonStackOf(trace, item);
        call.stack != 0 || python_stack != 0) {
      sites.Add(call, python_stack, item, is_estimated);
    } else {
      ++without_stack;
    }
  };
  const GraphEstimates estimates(trace);
  for (const GpuWork& item : trace.work) estimates.ForEachPart(item, add);
  Table table = std::move(sites).Finish();
  ExplainEstimates(estimates, table);
  if (!HasCallStacks(trace) && trace.python().empty()) {
    table.notes.emplace_back("There are no call stacks. Record with --call-stack to take them.");
  } else if (without_stack > 0) {
    table.notes.push_back("Left out for want of a call stack: " +
                          CountOf(without_stack, "kernel or copy.", "kernels and copies."));
  }
  return table;
}

}  // namespace klt::viewer
