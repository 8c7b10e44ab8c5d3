#include "viewer_cli/report/code_data.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "viewer_cli/analysis/source/source_texts.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/report/source_data.h"
#include "viewer_cli/report/table_data.h"

namespace klt::viewer::report {
namespace {

constexpr size_t kMostFrames = 10'000;
constexpr size_t kMostKernelsOfFrame = 12;

// Forward, backward and idle: first of the whole trace, and then of a step.
Json TimesData(const StackCost& cost) {
  return std::vector<int64_t>{cost.gpu_ns - cost.backward_ns,
                              cost.backward_ns,
                              cost.idle_ns,
                              std::llround(cost.step_ns - cost.step_backward_ns),
                              std::llround(cost.step_backward_ns),
                              std::llround(cost.step_idle_ns)};
}

class CodeWriter {
 public:
  CodeWriter(const Subject& subject, const KernelIndex& kernels)
      : subject_(subject), trace_(subject.trace), kernels_(kernels) {
    for (const diagnosis::Finding& finding : subject.diagnosis.findings) {
      if (finding.source && !finding.instruction)
        Want({finding.source->file, finding.source->line});
      for (const diagnosis::SourceLine& each : finding.related) Want({each.file, each.line});
    }
  }

  Json FlameData(const Flame& flame, bool has_baseline) {
    std::vector<std::string> notes = flame.notes;
    const std::vector<uint32_t> kept = NodesToKeep(flame);
    if (kept.size() < flame.nodes.size()) {
      notes.push_back(
          CountOf(flame.nodes.size() - kept.size(), "small frame is", "small frames are") +
          " left out. Their time is in the frames above them.");
    }
    const auto node_data = [&](uint32_t index) {
      const FlameNode& node = flame.nodes[index];
      return Json::Object({{"parent", std::ranges::lower_bound(kept, node.parent) - kept.begin()},
                           {"label", node.label},
                           {"place", node.place.second != 0 ? Want(node.place) : Json()},
                           {"isState", node.is_state},
                           {"costs", CostsData(node.costs)},
                           {"self", TimesData(node.self.total)},
                           {"before", has_baseline ? TimesData(node.before) : Json()},
                           {"selfBefore", has_baseline ? TimesData(node.self_before) : Json()}});
    };
    const Json nodes = Json::Each(kept, node_data);
    std::vector<Json> lines;
    for (const auto& [place, costs] : flame.lines) {
      const auto file = wanted_.find(place.first);
      if (file != wanted_.end() && file->second.contains(place.second)) {
        lines.push_back(Json::Object({{"place", Want(place)}, {"costs", CostsData(costs)}}));
      }
    }
    return Json::Object(
        {{"nodes", nodes}, {"lines", lines}, {"notes", Json::Each(notes, NoteForPage)}});
  }

  // These two are for after the flame graphs.
  Json FilesData() {
    std::map<std::string_view, uint32_t> python_frames;  // One of each file that has a line.
    for (uint32_t i = 1; i < trace_.python_frames.size(); ++i) {
      const PythonFrame& frame = trace_.python_frames[i];
      const auto file = wanted_.find(trace_.texts[frame.file]);
      if (file == wanted_.end() || !file->second.contains(frame.line)) continue;
      uint32_t& chosen = python_frames.try_emplace(file->first, i).first->second;
      // One line that is not what ran casts doubt on all.
      if (!python_.LineOf(i).problem.empty()) chosen = i;
    }
    return Json::Each(wanted_, [&](const auto& file) {
      const auto frame = python_frames.find(file.first);
      return FileData(file.first, file.second, frame != python_frames.end() ? frame->second : 0);
    });
  }
  Json LinesData() const {
    return Json::Each(wanted_, [](const auto& file) {
      return Json::Object(
          {{"file", file.first}, {"lines", Json::Each(file.second, std::identity())}});
    });
  }

 private:
  Json Want(const FileLine& place) {
    wanted_[place.first].insert(place.second);
    return Json::Object({{"file", place.first}, {"line", place.second}});
  }

  // In order. No node is larger than its parent, which comes before it.
  static std::vector<uint32_t> NodesToKeep(const Flame& flame) {
    std::vector<uint32_t> kept(flame.nodes.size());
    std::iota(kept.begin(), kept.end(), 0);
    std::ranges::stable_sort(kept, std::greater(), [&](uint32_t i) {
      const FlameNode& node = flame.nodes[i];
      return node.costs.total.gpu_ns + node.costs.total.idle_ns + node.before.gpu_ns;
    });
    kept.resize(std::min(kept.size(), kMostFrames));
    std::ranges::sort(kept);
    return kept;
  }

  Json CostsData(const CodeCosts& costs) const {
    std::vector<std::pair<WorkName, StackCost>> work(costs.work.begin(), costs.work.end());
    const auto share = [&](const auto& each) {
      return std::max(each.second.step_ns / std::max(costs.total.step_ns, 1.0),
                      1.0 * each.second.gpu_ns / std::max<int64_t>(costs.total.gpu_ns, 1));
    };
    std::ranges::stable_sort(work, std::greater(), share);
    work.resize(std::min(work.size(), kMostKernelsOfFrame));
    const auto work_data = [&](const std::pair<WorkName, StackCost>& each) {
      const auto& [name, cost] = each;
      return Json::Object(
          {{"what", name.is_kernel ? Json(kernels_.Find(trace_.texts[name.id], {}))
                                   : Json(OperationName(static_cast<TransferKind>(name.id)))},
           {"launches", cost.operations},
           {"times", TimesData(cost)}});
    };
    return Json::Object({{"times", TimesData(costs.total)},
                         {"launches", costs.total.operations},
                         {"kinds", costs.work.size()},
                         {"work", Json::Each(work, work_data)}});
  }

  // `frame` is 0 unless it is a Python file.
  Json FileData(const std::string& path, const std::set<uint32_t>& numbers, uint32_t frame) {
    std::span<const std::string> text;
    std::string warning = kWithheldSource;
    if (subject_.shows_source && frame != 0) {
      text = python_.FileOf(frame);
      warning = python_.LineOf(frame).problem;
      const bool is_own =
          trace_.python().FileOf(trace_.python_frames[frame]).kind == CodeKind::kOwn;
      if (!warning.empty())
        warning += is_own ? ". Name its folder with `--source-dir`, or keep it in the trace with "
                            "`record --python-source`."
                          : ".";
    } else if (subject_.shows_source) {
      const SourceText& found = native_.Of({path});
      warning = found.warning;
      if (found.state != SourceState::kChanged) text = found.lines;
    }
    std::set<uint32_t> shown = numbers;
    for (const uint32_t own : numbers) {
      const size_t last = std::min<size_t>(size_t{own} + kContextLines, text.size());
      for (uint32_t near = own - std::min(own - 1, kContextLines); near <= last; ++near)
        shown.insert(near);
    }
    const auto line_data = [&](uint32_t number) {
      return Json::Object(
          {{"number", number},
           {"text", number - 1 < text.size() ? WithoutTabs(text[number - 1]) : ""}});
    };
    return Json::Object(
        {{"path", path}, {"warning", warning}, {"lines", Json::Each(shown, line_data)}});
  }

  const Subject& subject_;
  const Model& trace_;
  const KernelIndex& kernels_;
  PythonSources python_{trace_};
  SourceTexts native_{trace_, subject_.source_folders};
  std::map<std::string, std::set<uint32_t>> wanted_;  // Lines, by file.
};

}  // namespace

Json AddCode(const Subject& subject, Flames flames, const KernelIndex& kernels, HtmlFile& file) {
  const Flames olds = subject.baseline != nullptr
                          ? FlamesOf(subject.baseline->trace, subject.shows_source)
                          : Flames();
  CodeWriter writer(subject, kernels);
  const auto write = [&](std::optional<Flame> Flames::*which) {
    const std::optional<Flame>& old = olds.*which;
    std::optional<Flame>& flame = flames.*which;
    if (!flame) return Json();
    if (old) CompareFlames(subject.baseline->trace, *old, subject.trace, *flame);
    return writer.FlameData(*flame, old.has_value());
  };
  const Json code = Json::Object({{"python", write(&Flames::python)},
                                  {"native", write(&Flames::native)},
                                  {"modules", write(&Flames::modules)},
                                  {"files", writer.FilesData()}});
  file.AddPart("code", code.text());
  return writer.LinesData();
}

}  // namespace klt::viewer::report
