#include "viewer_cli/render/details_picture.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "common/base/text.h"
#include "viewer_cli/analysis/counters/counter_tables.h"
#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/analysis/sections/profiled_launch.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/render/occupancy_picture.h"
#include "viewer_cli/render/section_charts.h"
#include "viewer_cli/render/short_name.h"
#include "viewer_cli/render/tables.h"

namespace klt::viewer {
namespace {

constexpr size_t kLabelWidth = 29;
constexpr size_t kValueWidth = 14;
constexpr size_t kShortestName = 16;
// A longer ranking shows this many, and none under this share of its first.
constexpr size_t kRankedShown = 7;
constexpr double kNegligibleShare = 0.01;
constexpr size_t kCallersShown = 8;
constexpr size_t kMembersShown = 10;

// It gives up the suffix first, since `raw` and `record` take base names, and then the start.
std::string FittedName(std::string name, size_t width) {
  if (name.size() > width) name.resize(std::min(name.size(), name.find('.')));
  return name.size() <= width ? name : "…" + name.substr(name.size() - width + 1);
}

std::string ContextOf(const LaunchDetails& launch) {
  const Counters& counters = *launch.counters;
  const std::string subject = counters.is_group() ? "A group"
                              : counters.method == CounterMethod::kSampled
                                  ? "A kernel"
                                  : "Launch " + std::to_string(launch.launch);
  const std::string shape = counters.is_group()
                                ? ""
                                : "grid " + DimensionsText(launch.shape.grid) + ", block " +
                                      DimensionsText(launch.shape.block) + ", ";
  return subject + " of process " + std::to_string(launch.pid) + " on GPU " +
         std::to_string(launch.device) + (launch.gpu.empty() ? "" : " (" + launch.gpu + ")") +
         ": " + shape + MethodWords(counters) + ".";
}

class Page {
 public:
  Page(bool explains, const Terminal& terminal, std::ostream& out)
      : explains_(explains), terminal_(terminal), out_(out) {}

  void Draw(const LaunchDetails& launch) {
    out_ << terminal_.Bold(ShortKernelName(launch.kernel, terminal_.width)) << '\n';
    Prose(launch.summary.text, 0, "1");
    Prose(launch.summary.cache_text, 0);
    out_ << '\n';
    Prose(ContextOf(launch), 0);
    Prose(Join(launch.conditions, " "), 0);
    if (!launch.ranges.empty()) Prose("NVTX: " + Join(launch.ranges, " > "), 0);
    if (!launch.callers.empty()) {
      const auto shown = static_cast<ptrdiff_t>(std::min(launch.callers.size(), kCallersShown));
      Prose(std::string("CPU stack: ") + (launch.callers.size() > kCallersShown ? "… > " : "") +
                Join({launch.callers.end() - shown, launch.callers.end()}, " > "),
            0);
    }
    Draw(launch.comments, 0);
    if (!launch.contents.rows.empty()) {
      out_ << '\n';
      Draw(FirstRows(launch.contents, kMembersShown));
    }
    for (const ShownSection& section : launch.sections) Draw(section);
    if (has_mark_) {
      out_ << '\n';
      Prose(kAbove100Note, 0, "2");
    }
  }

 private:
  void Prose(const std::string& text, size_t indent, const char* style = nullptr) {
    if (text.empty()) return;
    for (const std::string& line : Wrap(Printable(text), terminal_.width - indent)) {
      out_ << std::string(indent, ' ') << (style != nullptr ? terminal_.Styled(line, style) : line)
           << '\n';
    }
  }

  void Draw(const std::vector<Comment>& comments, size_t indent) {
    for (const Comment& comment : comments) {
      Prose(
          "Comment" + (comment.author.empty() ? "" : " by " + comment.author) + ": " + comment.text,
          indent, "33");
    }
  }

  void Draw(Table table) {
    if (!table.title.empty()) out_ << terminal_.Bold(std::exchange(table.title, "")) << '\n';
    std::stringstream text;
    WriteText(table, {terminal_.width - 2, terminal_.has_colour}, text);
    for (std::string line; std::getline(text, line);) out_ << "  " << line << '\n';
  }

  void Draw(const ShownSection& section) {
    const bool is_empty = std::none_of(section.groups.begin(), section.groups.end(), IsShown) &&
                          section.tables.empty();
    if (!std::exchange(follows_empty_, is_empty) || !is_empty) out_ << '\n';
    if (is_empty) {
      TextList words = section.notes;
      if (!section.absence.empty()) words.push_back(section.absence);
      const std::string title = section.kind->title;
      TextList lines = Wrap(title + ": " + Printable(Join(words, " ")), terminal_.width);
      lines.front().replace(0, title.size(), terminal_.Bold(title));
      out_ << Join(lines, "\n") << '\n';
      return Draw(section.comments, 2);
    }
    std::string rule = std::string(section.kind->title) + " ";
    for (size_t i = rule.size(); i < std::min<size_t>(terminal_.width, 120); ++i) rule += "─";
    out_ << terminal_.Bold(rule) << '\n';
    Draw(section.comments, 2);
    DrawLanes(section.samples, terminal_, out_);
    if (section.roofline) DrawRoofline(*section.roofline, terminal_, out_);
    DrawMemoryChart(section.memory_chart, terminal_, out_);
    if (!section.memory_chart.empty()) out_ << '\n';
    for (const FigureGroup& group : section.groups) Draw(group);
    for (const Table& table : section.tables) Draw(table);
    for (const OccupancyCurve& curve : section.curves) DrawCurve(curve, terminal_, out_);
    for (const std::string& note : section.notes) Prose(note, 2, "2");
    Prose(section.absence, 2, "2");
  }

  void Draw(const FigureGroup& group) {
    const std::vector<Figure>& figures = group.figures;
    if (!IsShown(group)) return;
    const bool is_idle = std::all_of(figures.begin(), figures.end(), [](const Figure& figure) {
      return figure.amount.value == 0 && figure.amount.presence <= Presence::kUndefined;
    });
    if (!group.title.empty()) {
      out_ << terminal_.Bold(group.title) << (is_idle ? ": none\n" : "\n");
      if (is_idle) return;
    }
    if (explains_) Prose(group.meaning, 2);
    const bool is_ranked = group.layout == Layout::kRanked;
    const double first = figures.front().amount.value;
    size_t shown = 0;
    std::array<size_t, 2> left_out{};  // Smaller ones, and unavailable ones.
    for (const Figure& figure : figures) {
      if (!IsCollected(figure)) continue;
      const bool is_minor =
          shown >= kRankedShown || figure.amount.value <= kNegligibleShare * first;
      if (is_ranked && figures.size() > kRankedShown && shown > 0 && is_minor) {
        ++left_out[figure.amount.is_present() ? 0 : 1];
        continue;
      }
      ++shown;
      Draw(figure, figure.unit == "%" ? 100 : is_ranked ? first : 0);
    }
    TextList rest;
    if (left_out[0] > 0) rest.push_back(std::to_string(left_out[0]) + " smaller");
    if (left_out[1] > 0) rest.push_back(std::to_string(left_out[1]) + " unavailable");
    if (!rest.empty()) Prose("and " + Join(rest, ", "), 2, "2");
  }

  // `full` is the value of a whole bar, or 0 for none.
  void Draw(const Figure& figure, double full) {
    has_mark_ = has_mark_ || figure.is_above_100();
    const size_t bar_width = terminal_.width >= 120 ? 20 : 10;
    const std::string bar = full > 0 ? BarText(figure.amount.value / full, bar_width) : "";
    const std::string line = "  " +
                             PadRight(Truncate(Printable(figure.label), kLabelWidth), kLabelWidth) +
                             PadLeft(FigureText(figure), kValueWidth);
    const size_t used = DisplayWidth(line) + bar_width + 2;
    const std::string name = Printable(figure.metric);
    out_ << line;
    if (!explains_ && used + kShortestName <= terminal_.width) {
      out_ << ' ' << terminal_.Styled(PadRight(bar, bar_width), "36") << ' '
           << terminal_.Dim(FittedName(name, terminal_.width - used));
    } else if (!bar.empty() && used <= terminal_.width) {
      out_ << ' ' << terminal_.Styled(bar, "36");
    }
    out_ << '\n';
    if (!explains_) return;
    Prose(name, 4, "2");
    Prose(figure.meaning, 4);
  }

  const bool explains_;
  const Terminal& terminal_;
  std::ostream& out_;
  bool has_mark_ = false;
  bool follows_empty_ = false;
};

}  // namespace

void DrawAllDetails(const Model& trace, const std::vector<const SectionKind*>& sections,
                    bool explains, const Terminal& terminal, std::ostream& out,
                    const std::vector<std::string>& source_folders) {
  const char* separator = "";
  const auto draw = [&](const LaunchDetails& launch) {
    out << std::exchange(separator, "\n\n");
    Page(explains, terminal, out).Draw(launch);
  };
  ForEachLaunchDetails(trace, LaunchesByCost(trace), sections, draw, source_folders);
}

}  // namespace klt::viewer
