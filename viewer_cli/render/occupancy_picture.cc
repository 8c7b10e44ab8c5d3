#include "viewer_cli/render/occupancy_picture.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/base/text.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/render/short_name.h"
#include "viewer_cli/render/tables.h"

namespace klt::viewer {
namespace {

constexpr int kChartRows = 4;
constexpr size_t kAxisWidth = 6;
constexpr std::array kEighths = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
constexpr std::array kCurveTitles = {"By threads in a block", "By registers of a thread",
                                     "By bytes of shared memory of a block"};

std::string PercentText(double percent) { return absl::StrFormat("%.3g%%", percent); }

void WriteProse(const std::string& text, const Terminal& terminal, std::ostream& out) {
  for (const std::string& line : Wrap(Printable(text), terminal.width)) out << line << '\n';
}

void DrawKernel(const KernelOccupancy& kernel, const Terminal& terminal, std::ostream& out) {
  std::string title = Printable(kernel.device.name);
  if (kernel.kernel) {
    const size_t room = terminal.width - std::min(terminal.width / 2, DisplayWidth(title) + 4);
    title = ShortKernelName(*kernel.kernel, room) + (title.empty() ? "" : " on ") + title;
  } else {
    title = "A kernel on " + title;
  }
  out << terminal.Bold(title) << '\n';
  WriteProse(OccupancyHeadline(kernel), terminal, out);
  out << '\n';
  WriteText(LimitsTable(kernel), terminal, out);
  out << '\n';
  const std::vector<OccupancyCurve> curves = CurvesOf(kernel);
  if (curves.front().current.percent > kernel.occupancy.percent) {
    WriteProse("A larger shared memory carve-out would give " +
                   PercentText(curves.front().current.percent) + ", as the curves assume.",
               terminal, out);
  }
  for (const OccupancyCurve& curve : curves) {
    if (const std::string advice = CurveAdvice(curve); !advice.empty())
      WriteProse(advice, terminal, out);
  }
  for (const OccupancyCurve& curve : curves) {
    out << '\n';
    DrawCurve(curve, terminal, out);
  }
}

}  // namespace

std::string OccupancyHeadline(const KernelOccupancy& kernel) {
  const Occupancy& occupancy = kernel.occupancy;
  if (occupancy.blocks_per_sm == 0) {
    return "Theoretical occupancy 0%: the launch would fail, since one block needs more " +
           LimitersText(occupancy) + " than a block may have.";
  }
  std::string text = absl::StrCat("Theoretical occupancy ", PercentText(occupancy.percent), ": ",
                                  occupancy.warps_per_sm, " of ", occupancy.max_warps_per_sm,
                                  " warps on an SM, in ",
                                  CountOf(occupancy.blocks_per_sm, "block", "blocks"), ".");
  if (occupancy.percent < 100) absl::StrAppend(&text, " Limited by ", LimitersText(occupancy), ".");
  if (kernel.achieved_percent) {
    absl::StrAppend(&text, " Achieved: ", PercentText(*kernel.achieved_percent), ".");
  }
  if (occupancy.waves) {
    absl::StrAppendFormat(&text, " The grid of %s makes %.2f waves.",
                          DimensionsText(kernel.shape.grid), *occupancy.waves);
  }
  return text;
}

Table LimitsTable(const KernelOccupancy& kernel) {
  const Occupancy& occupancy = kernel.occupancy;
  const LaunchShape& shape = kernel.shape;
  Table table{.columns = {{.title = "Block limit by"},
                          {.title = "Blocks", .kind = Kind::kNumber},
                          {.title = " "},
                          {.title = "A block takes"}}};
  const auto add = [&](Limiter limiter, std::optional<uint32_t> blocks, const std::string& use) {
    if (!blocks) return;
    const bool binds =
        std::count(occupancy.limiters.begin(), occupancy.limiters.end(), limiter) > 0;
    table.rows.push_back(
        {std::string(LimiterName(limiter)), Count(*blocks), binds ? "◀" : "", use});
  };
  add(Limiter::kWarps, occupancy.by_warps,
      DimensionsText(shape.block) + (SizeOf(shape.block) == 1 ? " thread" : " threads"));
  add(Limiter::kRegisters, occupancy.by_registers,
      absl::StrCat(shape.registers_per_thread, " for each thread",
                   occupancy.allocated_registers_per_thread == shape.registers_per_thread
                       ? ""
                       : absl::StrCat(", rounded to ", occupancy.allocated_registers_per_thread)));
  add(Limiter::kSharedMemory, occupancy.by_shared_memory,
      absl::StrCat(NumberText(static_cast<double>(occupancy.allocated_shared_bytes)), " of ",
                   occupancy.is_shared_config_assumed ? "at most " : "",
                   NumberText(static_cast<double>(occupancy.shared_config_bytes)), " bytes",
                   occupancy.driver_shared_bytes == 0
                       ? ""
                       : ", with the driver's " +
                             NumberText(static_cast<double>(occupancy.driver_shared_bytes))));
  add(Limiter::kBlocks, occupancy.by_blocks, "1");
  add(Limiter::kBarriers, occupancy.by_barriers,
      absl::StrCat(kernel.barriers, kernel.barriers == 1 ? ", unless --barriers says more" : ""));
  return table;
}

std::string CurveAdvice(const OccupancyCurve& curve) {
  if (curve.resource == Resource::kBlockSize && !curve.better) {
    if (curve.current.percent == 0) return "";
    return absl::StrCat("Best block size: ", curve.current.value, ", as it is.");
  }
  if (!curve.better) return "";
  const std::string value = NumberText(curve.better->value);
  const std::string gain = PercentText(curve.better->percent);
  if (curve.resource == Resource::kBlockSize) {
    return absl::StrCat("Best block size: ", curve.better->value, ", which gives ", gain,
                        " if registers and shared memory stay the same.");
  }
  return absl::StrCat(
      "At most ", value,
      curve.resource == Resource::kRegisters ? " registers" : " bytes of shared memory",
      " would give ", gain, ".");
}

const char* CurveTitle(const OccupancyCurve& curve) {
  return kCurveTitles[static_cast<size_t>(curve.resource)];
}

void DrawCurve(const OccupancyCurve& curve, const Terminal& terminal, std::ostream& out) {
  const std::vector<CurvePoint>& points = curve.points;
  const size_t width = terminal.width >= kAxisWidth + 64 ? 64 : 32;
  // A column that stands for several points shows the last.
  const auto point_at = [&](size_t column) {
    return points[((column + 1) * points.size() - 1) / width];
  };
  size_t mark = 0;
  while (mark + 1 < width && point_at(mark).value < curve.current.value) ++mark;
  const bool is_on_chart = curve.current.value <= points.back().value;

  out << terminal.Bold(CurveTitle(curve)) << '\n';
  for (int row = kChartRows - 1; row >= 0; --row) {
    std::string line;
    for (size_t column = 0; column < width; ++column) {
      const bool is_marked = is_on_chart && column == mark;
      const double percent = (is_marked ? curve.current : point_at(column)).percent;
      const int eighths = static_cast<int>(std::ceil(percent / 100 * kChartRows * 8)) - row * 8;
      const char* cell = kEighths[std::clamp(eighths, 0, 8)];
      line += is_marked ? terminal.Styled(cell, "33") : cell;
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out << terminal.Dim(absl::StrFormat("%3d%% ┤", 100 * (row + 1) / kChartRows)) << line << '\n';
  }
  std::string axis = NumberText(points.front().value);
  for (size_t quarter = 1; quarter <= 4; ++quarter) {
    const size_t end = quarter * width / 4;
    if (end > axis.size() + 8)
      axis += PadLeft(NumberText(point_at(end - 1).value), end - axis.size());
  }
  out << std::string(kAxisWidth, ' ') << terminal.Dim(axis) << '\n';
  const std::string label =
      NumberText(curve.current.value) + ": " + PercentText(curve.current.percent);
  const char* pointer = is_on_chart ? "▲" : "▶";
  out << (mark < width / 2 ? std::string(kAxisWidth + mark, ' ') + pointer + " " + label
                           : PadLeft(label + " " + pointer, kAxisWidth + mark + 1))
      << '\n';
}

void DrawOccupancy(const OccupancyReport& report, const Terminal& terminal, std::ostream& out) {
  for (const KernelOccupancy& kernel : report.kernels) {
    if (&kernel != &report.kernels.front()) out << '\n';
    DrawKernel(kernel, terminal, out);
  }
  for (const std::string& note : report.notes) WriteProse(note, terminal, out);
}

}  // namespace klt::viewer
