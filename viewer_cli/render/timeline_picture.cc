#include "viewer_cli/render/timeline_picture.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "common/base/text.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/render/section_charts.h"
#include "viewer_cli/render/time_axis.h"

namespace klt::viewer {
namespace {

constexpr size_t kIndent = 2;
constexpr size_t kNarrowestLabel = 4;
constexpr size_t kWidestCounterLabel = 12;
constexpr size_t kLabelsPerWidth = 4;  // A stream's name may take a quarter of the line.

struct Look {
  const char* busy;   // A cell that such bars mostly fill.
  const char* brief;  // One that they only touch.
  const char* colour;
  const char* meaning;
};

// By BarKind.
constexpr auto kLooks = std::to_array<Look>({{"█", "▖", "32", "kernel"},
                                             {"▓", "▖", "92", "replayed kernel"},
                                             {"▚", "▖", "32", "CUDA graph"},
                                             {"▒", "░", "34", "copy or memset"},
                                             {"▞", "▗", "95", "" /* The kinds of the slices. */},
                                             {"━", "╹", "33", "CUDA call"},
                                             {"┼", "│", "36", "NVTX range"},
                                             {"◆", "◆", "35", "NVTX mark"},
                                             {"╳", "╳", "31", "profiler"},
                                             {"·", "·", "2", "not recorded"}});

const Look& LookOf(BarKind kind) { return kLooks[static_cast<size_t>(kind)]; }

class Strip {
 public:
  explicit Strip(size_t cells) : cells_(cells) {}

  void Set(size_t cell, std::string glyph, std::string style) {
    cells_[cell] = {std::move(glyph), std::move(style)};
  }
  bool IsBlank(size_t cell) const { return cell < cells_.size() && cells_[cell].glyph == " "; }

  void Write(size_t first, std::string_view text, const std::string& style) {
    const std::vector<std::string> glyphs = SplitIntoCells(text);
    if (first + glyphs.size() > cells_.size()) return;
    for (size_t i = 0; i < glyphs.size(); ++i) Set(first + i, glyphs[i], style);
  }

  std::string Text(const Terminal& terminal) const {
    std::string text;
    std::string run;
    for (size_t i = 0; i < cells_.size(); ++i) {
      run += cells_[i].glyph;
      if (i + 1 == cells_.size() || cells_[i + 1].style != cells_[i].style) {
        text += terminal.Styled(std::exchange(run, ""), cells_[i].style);
      }
    }
    return text;
  }

 private:
  struct Cell {
    std::string glyph = " ";
    std::string style{};
  };
  std::vector<Cell> cells_;
};

// Bars of one name with no visible gap between them, which share a label.
struct Run {
  Bar first;
  double start;
  double end;
  uint64_t count;
};

class LanePainter {
 public:
  LanePainter(const Timeline& timeline, const TimeAxis& axis)
      : timeline_(timeline), axis_(axis), row_(axis.cells()) {}

  Strip Paint(const Lane& lane, const std::vector<Interval>& unrecorded) && {
    Shade(lane);
    for (const Run& run : Runs(lane)) Label(run);
    // A blank would read as idle.
    const Look& look = LookOf(BarKind::kUnrecorded);
    for (const Interval time : unrecorded) {
      for (auto cell = static_cast<size_t>(std::lround(axis_.PositionOf(time.start_ns)));
           static_cast<double>(cell) + 0.5 < axis_.PositionOf(time.end_ns); ++cell) {
        if (row_.IsBlank(cell)) row_.Set(cell, look.busy, look.colour);
      }
    }
    return std::move(row_);
  }

 private:
  // Each cell shows the kind of bar that fills most of it, so that no event vanishes.
  void Shade(const Lane& lane) {
    std::vector<std::array<double, kLooks.size()>> cover(axis_.cells());
    for (const Bar& bar : lane.bars) {
      const double start = axis_.PositionOf(bar.time.start_ns);
      const double end = axis_.PositionOf(bar.time.end_ns);
      const size_t first = axis_.CellOf(bar.time.start_ns);
      for (size_t cell = first; cell == first || static_cast<double>(cell) < end; ++cell) {
        const auto left = static_cast<double>(cell);
        cover[cell][static_cast<size_t>(bar.kind)] +=
            std::max(std::min(end, left + 1) - std::max(start, left), 1e-9);
      }
    }
    for (size_t cell = 0; cell < cover.size(); ++cell) {
      double total = 0;
      for (const double share : cover[cell]) total += share;
      if (total == 0) continue;
      const Look& look =
          kLooks[std::max_element(cover[cell].begin(), cover[cell].end()) - cover[cell].begin()];
      row_.Set(cell, total >= 0.5 ? look.busy : look.brief, look.colour);
    }
  }

  std::vector<Run> Runs(const Lane& lane) const {
    std::vector<Run> runs;
    for (const Bar& bar : lane.bars) {
      const Run next{bar, axis_.PositionOf(bar.time.start_ns), axis_.PositionOf(bar.time.end_ns),
                     1};
      const bool joins =
          !runs.empty() && runs.back().first.name == bar.name &&
          next.start - runs.back().end < 0.5 &&
          static_cast<size_t>(next.end - next.start) < timeline_.names[bar.name].size() + 2;
      if (joins) {
        runs.back().end = std::max(runs.back().end, next.end);
        ++runs.back().count;
      } else {
        // Only runs with room for a label are kept, however many bars there are.
        if (!runs.empty() && runs.back().end - runs.back().start < 1 &&
            bar.kind != BarKind::kMark) {
          runs.pop_back();
        }
        runs.push_back(next);
      }
    }
    return runs;
  }

  std::string LabelOf(const Run& run, size_t room) const {
    const std::string name = Printable(timeline_.names[run.first.name]);
    const std::string counted = run.count > 1 ? absl::StrCat(name, " ×", run.count) : name;
    return DisplayWidth(counted) <= room ? counted : Truncate(name, room);
  }

  void Label(const Run& run) {
    const BarKind kind = run.first.kind;
    const std::string colour = LookOf(kind).colour;
    auto first = static_cast<size_t>(std::lround(run.start));
    size_t room = static_cast<size_t>(std::lround(run.end)) - first;
    if (kind == BarKind::kMark) {
      first = axis_.CellOf(run.first.time.start_ns) + 1;
      for (room = 0; row_.IsBlank(first + room + 1);) ++room;
      if (!row_.IsBlank(first)) return;
    } else if (kind == BarKind::kRange && room >= 2) {
      for (size_t i = 0; i < room; ++i) {
        row_.Set(first + i, i == 0 ? "├" : i + 1 == room ? "┤" : "─", colour);
      }
      ++first;
      room -= 2;
    } else if (room > 0) {
      ++first;  // The bar stays visible in front of its label.
      --room;
    }
    if (room < kNarrowestLabel) return;
    const bool is_solid = kind <= BarKind::kSlice;
    row_.Write(first, LabelOf(run, room), is_solid ? colour + ";7" : "");
  }

  const Timeline& timeline_;
  const TimeAxis& axis_;
  Strip row_;
};

std::string LabelOf(const CounterLane& lane) {
  return Truncate(Printable(lane.label), kWidestCounterLabel);
}

std::string LabelOf(const Lane& lane, const Terminal& terminal) {
  constexpr size_t kWidestUnnamed = 16;
  return Truncate(Printable(lane.label),
                  std::max(kWidestUnnamed, terminal.width / kLabelsPerWidth));
}

struct CounterRow {
  Strip row;
  double full;  // The value of a whole cell.
};

CounterRow PaintCounter(const CounterLane& lane, const TimeAxis& axis) {
  std::vector<double> means(axis.cells());
  std::vector<double> cover(axis.cells());
  for (const CounterSample& sample : lane.samples) {
    if (!std::isfinite(sample.value)) continue;
    const double start = axis.PositionOf(sample.time.start_ns);
    const double end = axis.PositionOf(sample.time.end_ns);
    for (size_t cell = axis.CellOf(sample.time.start_ns); static_cast<double>(cell) < end; ++cell) {
      const auto left = static_cast<double>(cell);
      const double overlap = std::min(end, left + 1) - std::max(start, left);
      means[cell] += sample.value * overlap;
      cover[cell] += overlap;
    }
  }
  for (size_t cell = 0; cell < means.size(); ++cell) means[cell] /= std::max(cover[cell], 1e-9);
  CounterRow painted{Strip(axis.cells()),
                     lane.unit == "%" ? 100 : *std::max_element(means.begin(), means.end())};
  const Look& unknown = LookOf(BarKind::kUnrecorded);
  for (size_t cell = 0; cell < means.size(); ++cell) {
    if (cover[cell] > 0) {
      painted.row.Set(cell, LaneGlyph(means[cell] / painted.full), "36");
    } else {
      painted.row.Set(cell, unknown.busy, unknown.colour);
    }
  }
  return painted;
}

std::array<Strip, 2> AxisRows(const Timeline& timeline, const TimeAxis& axis) {
  Strip labels(axis.cells());
  Strip line(axis.cells());
  for (size_t cell = 0; cell < axis.cells(); ++cell) line.Set(cell, "─", "2");
  size_t first_free = 0;
  for (const TimeAxis::Tick& tick : axis.Ticks()) {
    line.Set(tick.cell, "┬", "2");
    if (tick.cell < first_free) continue;
    labels.Write(tick.cell, tick.label, "2");
    first_free = tick.cell + DisplayWidth(tick.label) + 1;
  }
  for (const Interval fold : timeline.folds.intervals()) {
    line.Set(axis.CellOf(fold.start_ns), "≈", "1;31");
  }
  return {labels, line};
}

std::vector<std::string> Footnotes(const Timeline& timeline) {
  std::vector<std::string> notes;
  if (const std::string folded = FoldedText(timeline); !folded.empty()) {
    notes.push_back("≈ folded out of the axis: " + folded + ". --no-fold draws them to scale.");
  }
  if (timeline.ranges_too_deep > 0) {
    notes.push_back(
        CountOf(timeline.ranges_too_deep, "deeper NVTX range is", "deeper NVTX ranges are") +
        " not drawn; --nvtx NAME starts the lanes at that range.");
  }
  notes.emplace_back("Zoom with --time FROM:TO or --nvtx NAME; --list shows every event.");
  return notes;
}

void WriteLegend(const Timeline& timeline, const std::set<BarKind>& kinds, const Terminal& terminal,
                 std::ostream& out) {
  size_t used = 0;
  for (const BarKind kind : kinds) {
    const Look& look = LookOf(kind);
    const std::string glyphs = kind == BarKind::kRange ? "├┤" : look.busy;
    const std::string meaning =
        kind == BarKind::kSlice
            ? Truncate(Printable(ListSome(timeline.slice_kinds)), terminal.width - 2)
            : look.meaning;
    const size_t width = DisplayWidth(glyphs) + 1 + DisplayWidth(meaning);
    if (used > 0 && used + 2 + width > terminal.width) used = 0, out << '\n';
    out << (used > 0 ? "  " : "") << terminal.Styled(glyphs, look.colour) << ' '
        << terminal.Dim(meaning);
    used += width + (used > 0 ? 2 : 0);
  }
  out << '\n';
}

}  // namespace

void DrawTimeline(const Timeline& timeline, const Terminal& terminal, std::ostream& out) {
  size_t margin = 0;
  std::set<BarKind> kinds;
  for (const LaneGroup& group : timeline.groups) {
    if (!group.unrecorded.empty()) kinds.insert(BarKind::kUnrecorded);
    for (const CounterLane& lane : group.counters) {
      margin = std::max(margin, kIndent + DisplayWidth(LabelOf(lane)) + 1);
    }
    for (const Lane& lane : group.lanes) {
      margin = std::max(margin, kIndent + DisplayWidth(LabelOf(lane, terminal)) + 1);
      for (const Bar& bar : lane.bars) kinds.insert(bar.kind);
    }
  }
  const TimeAxis axis(timeline, terminal.width - margin);
  const auto write_row = [&](const std::string& label, const Strip& row) {
    const std::string line =
        PadRight(std::string(kIndent, ' ') + label, margin) + row.Text(terminal);
    out << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  };
  out << terminal.Bold("Timeline") << " of "
      << DurationText(static_cast<double>(timeline.window.duration_ns())) << ", "
      << (axis.ns_per_cell() < 1 ? "under 1 ns" : DurationText(axis.ns_per_cell()))
      << " a column\n";
  std::vector<std::string> notes;
  for (const Strip& row : AxisRows(timeline, axis)) write_row("", row);
  for (const LaneGroup& group : timeline.groups) {
    out << terminal.Bold(Truncate(Printable(Trim(group.heading)), terminal.width)) << '\n';
    for (const Lane& lane : group.lanes)
      write_row(LabelOf(lane, terminal), LanePainter(timeline, axis).Paint(lane, group.unrecorded));
    std::string scales;
    for (const CounterLane& lane : group.counters) {
      const auto [row, full] = PaintCounter(lane, axis);
      write_row(LabelOf(lane), row);
      if (lane.unit == "%" || full <= 0) continue;
      absl::StrAppend(&scales, ", for ", LabelOf(lane), " ", FigureText({{"", lane.unit, {full}}}));
    }
    if (group.counters.empty()) continue;
    notes.push_back("Counter lanes of " + Printable(Trim(group.heading)) +
                    ": each column is a mean, and · has no sample. Full is 100% of the peak" +
                    Printable(scales) + ".");
  }
  out << '\n';
  WriteLegend(timeline, kinds, terminal, out);
  for (const std::string& note : Footnotes(timeline)) notes.push_back(note);
  for (const std::string& note : notes) {
    for (const std::string& line : Wrap(note, terminal.width)) out << terminal.Dim(line) << '\n';
  }
}

}  // namespace klt::viewer
