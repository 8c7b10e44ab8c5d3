#include "viewer_cli/render/section_charts.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "common/base/text.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

constexpr int kRooflineRows = 12;
constexpr size_t kChartAxisWidth = 13;
constexpr size_t kBoxWidth = 44;
constexpr size_t kLaneLabelWidth = 19;

std::string RateText(double value, const char* unit) {
  constexpr std::array kPrefixes = {"", "k", "M", "G", "T", "P"};
  size_t prefix = 0;
  for (; value >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) value /= 1000;
  return absl::StrFormat("%.3g %s%s", value, kPrefixes[prefix], unit);
}

// Maps values to cells, by their logarithm.
struct LogAxis {
  double low;
  double high;
  int cells;

  int CellOf(double value) const {
    const double share = std::log(value / low) / std::log(high / low);
    return share > 0 ? static_cast<int>(std::lround(std::min(share, 1.0) * (cells - 1))) : 0;
  }
  double ValueAt(int cell) const { return low * std::pow(high / low, 1.0 * cell / (cells - 1)); }
};

// L1 is "1", L2 is "2" and DRAM is "D".
std::string MarkOf(const Roofline::Level& level) {
  return level.name.substr(level.name[0] == 'L' ? 1 : 0, 1);
}

std::string Phrases(const std::vector<Figure>& figures, std::array<const char*, 2> marks) {
  std::vector<std::string> phrases;
  for (size_t i = 0; i < figures.size(); ++i) {
    const Figure& figure = figures[i];
    if (figure.amount.presence == Presence::kNotCollected) continue;
    phrases.push_back(marks.at(i) + FigureText(figure) + " " + figure.label);
  }
  return phrases.empty() && *marks[0] != 0 ? "│" : Join(phrases, "   ");
}

}  // namespace

std::string FigureText(const Figure& figure) {
  const double value = figure.amount.value;
  const std::string& unit = figure.unit;
  if (figure.amount.presence == Presence::kUnavailable) return "unavailable";
  if (!figure.amount.is_present()) return "-";
  if (unit == "%") return absl::StrFormat("%s%.1f%%", figure.is_above_100() ? "!" : "", value);
  if (unit == "ns") return DurationText(value);
  if (unit == "byte" && !figure.metric.starts_with("launch")) return BytesText(value);
  if (unit == "hz") return RateText(value, "Hz");
  if (unit == "byte/s") return RateText(value, "B/s");
  if (unit == "op/s") return RateText(value, "OP/s");
  const std::string number = value != std::floor(value) && value < 100
                                 ? absl::StrFormat("%.2f", value)
                                 : NumberText(std::round(value));
  // The label says what the others count.
  if (unit == "byte" || unit == "byte/block") return number + " B";
  return unit == "op/byte" ? number + " OP/B" : number;
}

bool IsCollected(const Figure& figure) { return figure.amount.presence != Presence::kNotCollected; }

bool IsShown(const FigureGroup& group) {
  const auto collected = std::count_if(group.figures.begin(), group.figures.end(), IsCollected);
  return group.layout == Layout::kRanked ? collected == std::ssize(group.figures) : collected > 0;
}

std::string BarText(double share, size_t width) {
  constexpr std::array kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const auto eighths = static_cast<size_t>(
      std::lround(std::clamp(share, 0.0, 1.0) * 8 * static_cast<double>(width)));
  std::string bar;
  for (size_t i = 0; i < eighths / 8; ++i) bar += "█";
  return bar + kEighths[eighths % 8];
}

const char* LaneGlyph(double share) {
  constexpr std::array kHeights = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  // Under half a percent is noise; anything more is seen.
  return kHeights[share >= 0.005 ? std::max<size_t>(1, std::lround(std::min(share, 1.0) * 8)) : 0];
}

void DrawLanes(const SampledLanes& samples, const Terminal& terminal, std::ostream& out) {
  if (samples.lanes.empty()) return;
  const size_t width = std::min<size_t>(terminal.width, 120) - kLaneLabelWidth - 5;
  for (const SampledLane& lane : samples.lanes) {
    const double full = lane.unit == "%" ? 100 : PeakOf(lane).value;
    std::string heights;
    for (const double value : Resampled(samples, lane, width)) {
      heights += LaneGlyph(value / full);
    }
    out << "  " << PadRight(Truncate(Printable(lane.label), kLaneLabelWidth), kLaneLabelWidth)
        << terminal.Dim(" │") << terminal.Styled(heights, "36") << terminal.Dim("│") << '\n';
  }
  out << std::string(kLaneLabelWidth + 4, ' ')
      << terminal.Dim("0" + PadLeft(DurationText(samples.duration_ns()), width - 1)) << '\n';
}

void DrawRoofline(const Roofline& roofline, const Terminal& terminal, std::ostream& out) {
  const int width =
      static_cast<int>(std::clamp<size_t>(terminal.width - 3, 30, 77) - kChartAxisWidth);
  const LogAxis y{std::min(roofline.achieved / 4, roofline.peak / 100), roofline.peak,
                  kRooflineRows};
  LogAxis x{INFINITY, 0, width};
  for (const Roofline::Level& level : roofline.levels) {
    x.low = std::min({x.low, y.low / level.peak_bandwidth, level.intensity.value_or(INFINITY) / 2});
    x.high = std::max(
        {x.high, 4 * roofline.peak / level.peak_bandwidth, 2 * level.intensity.value_or(0)});
  }
  std::vector<std::vector<std::string>> cells(kRooflineRows, std::vector<std::string>(width, " "));
  std::vector<std::string> legend;
  for (const Roofline::Level& level : roofline.levels) {
    for (int column = x.CellOf(y.low / level.peak_bandwidth); column < width; ++column) {
      const int row = y.CellOf(x.ValueAt(column) * level.peak_bandwidth);
      cells[row][column] = terminal.Dim(row + 1 == kRooflineRows ? "─" : "·");
    }
  }
  std::map<int, std::string> points;
  for (const Roofline::Level& level : roofline.levels) {
    cells[0][x.CellOf(y.low / level.peak_bandwidth)] = terminal.Dim(MarkOf(level));
    if (level.intensity) points[x.CellOf(*level.intensity)] += MarkOf(level);
    legend.push_back(MarkOf(level) + " for " + level.name);
  }
  // A point that has no room beside the one before shares it.
  std::vector<std::string>& line_of_points = cells[y.CellOf(roofline.achieved)];
  line_of_points.resize(width + roofline.levels.size(), " ");
  int next = 0;
  for (const auto& [column, marks] : points) {
    if (column >= next) {
      line_of_points[column] = "●";
      next = column + 1;
    }
    for (const char mark : marks) line_of_points[next++] = terminal.Bold(std::string(1, mark));
  }
  for (int row = kRooflineRows - 1; row >= 0; --row) {
    const bool is_achieved = row == y.CellOf(roofline.achieved);
    const bool is_peak = row + 1 == kRooflineRows;
    const std::string label =
        is_peak || is_achieved ? RateText(is_peak ? roofline.peak : roofline.achieved, "OP/s") : "";
    const std::string line = Join(cells[row], "");
    out << terminal.Dim(PadLeft(label, kChartAxisWidth - 2) + " ┤")
        << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
  const std::string low = absl::StrFormat("%.2g", x.low);
  out << std::string(kChartAxisWidth, ' ')
      << terminal.Dim(low + PadLeft(NumberText(std::ceil(x.high)) + " OP/B", width - low.size()))
      << '\n';
  for (const std::string& line :
       Wrap("● is the kernel's " + roofline.operation + " work against the bytes of a level (" +
                Join(legend, ", ") + "), and · is that level's roof. Both axes are logarithmic.",
            terminal.width - 2)) {
    out << "  " << terminal.Dim(line) << '\n';
  }
}

void DrawMemoryChart(const std::vector<MemoryLevel>& levels, const Terminal& terminal,
                     std::ostream& out) {
  bool is_past_kernel = false;
  for (const MemoryLevel& level : levels) {
    if (is_past_kernel) out << "      " << Phrases(level.traffic, {"▲ ", "▼ "}) << '\n';
    const std::string title = " " + level.name + " ";
    const std::string state = Phrases(level.state, {"", ""});
    out << "  " << terminal.Dim("[") << terminal.Bold(title)
        << PadLeft(state.empty() ? "" : state + " ", kBoxWidth - title.size()) << terminal.Dim("]")
        << '\n';
    if (level.traffic.empty()) {
      is_past_kernel = true;
    } else if (!is_past_kernel) {
      out << "      " << Phrases(level.traffic, {"▼ ", "▲ "}) << '\n';
    }
  }
}

}  // namespace klt::viewer
