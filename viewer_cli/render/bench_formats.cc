#include "viewer_cli/render/bench_formats.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <array>
#include <cmath>
#include <sstream>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "viewer_cli/analysis/occupancy/occupancy.h"
#include "viewer_cli/io/json_writer.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/render/diagnosis_formats.h"
#include "viewer_cli/render/short_name.h"
#include "viewer_cli/render/tables.h"

namespace klt::viewer {
namespace {

using comparison::ChangeText;
using comparison::KernelRuns;
using comparison::Verdict;

constexpr size_t kMostRows = 12;
constexpr const char* kLooseNote =
    "The time limit came before the interval was tight. Raise max_seconds, or free the GPU of "
    "other work.";

double Rounded(double value, int decimals) {
  const double scale = std::pow(10, decimals);
  return std::round(value * scale) / scale;
}

class Text {
 public:
  explicit Text(const Terminal& terminal) : terminal_(terminal) {}

  void Paragraph(std::string start, const std::string& text, std::string_view style = "") {
    const size_t indent = DisplayWidth(start);
    for (const std::string& line : Wrap(Printable(text), terminal_.width - indent)) {
      out_ << std::exchange(start, std::string(indent, ' ')) << terminal_.Styled(line, style)
           << '\n';
    }
  }

  void Work(const bench::Timing& timing) {
    Table table{.columns = {{.title = "Time", .kind = Kind::kDuration},
                            {.title = "Launches", .kind = Kind::kNumber},
                            {.title = "Grid", .kind = Kind::kNumber, .drop_order = 1},
                            {.title = "Block", .kind = Kind::kNumber, .drop_order = 2},
                            {.title = "Limit", .kind = Kind::kText},
                            {.title = "Kernel", .kind = Kind::kKernel},
                            {.title = "Configuration", .kind = Kind::kText, .drop_order = -1}}};
    for (size_t i = 0; i < std::min(timing.work.kernels.size(), kMostRows); ++i) {
      const KernelRuns& kernel = timing.work.kernels[i];
      table.rows.push_back(
          {timing.TimeInCallNs(kernel), timing.LaunchesInCall(kernel),
           Given(DimensionsText(kernel.shape.grid)), Given(DimensionsText(kernel.shape.block)),
           Maybe(timing.summaries[i].verdict), kernel.symbol, Given(kernel.config)});
    }
    if (timing.work.kernels.size() > kMostRows) {
      table.notes.push_back(absl::StrCat("And ", timing.work.kernels.size() - kMostRows, " more."));
    }
    out_ << '\n';
    WriteText(table, terminal_, out_);
    if (const std::string& summary = timing.summaries.front().text; !summary.empty()) {
      out_ << '\n';
      Paragraph("", FunctionName(timing.work.kernels.front().symbol) + ": " + summary);
    }
  }

  void Findings(const bench::Timing& timing) {
    size_t number = 0;
    for (const diagnosis::Finding& finding : timing.findings) {
      out_ << '\n';
      Paragraph(absl::StrFormat("%3d. ", ++number), finding.title + " (" + finding.rule + ")", "1");
      const auto field = [&](const char* name, const std::string& text, const char* style = "") {
        if (!text.empty()) Paragraph("     " + PadRight(name, 10), text, style);
      };
      field("Kernel", ShortKernelName(finding.kernel.value_or(""), terminal_.width - 15));
      field("Gain", "about " + Factor(finding.estimated_speedup) + " as fast", "32");
      field("Evidence", finding.evidence);
      if (finding.source) {
        field("Source", absl::StrCat(finding.source->file, ":", finding.source->line));
        field("", finding.source->text, "36");
      }
      field("Fix", finding.advice);
    }
  }

  void Notes(const std::vector<std::string>& notes) {
    if (!notes.empty()) out_ << '\n';
    for (const std::string& note : notes) Paragraph("", note, "2");
  }

  std::string str() const { return out_.str(); }

 private:
  const Terminal& terminal_;
  std::ostringstream out_;
};

std::string Conditions(const BenchPage& page) { return page.is_cold ? "cold L2" : "warm caches"; }

std::string TimeText(const bench::Timing& timing) {
  const double reach = std::max(timing.interval.high - 1, 1 - timing.interval.low);
  return absl::StrFormat("%s ±%.1f%%", DurationText(timing.median_ns),
                         std::ceil(1000 * reach) / 10);
}

std::string TextOf(const bench::Timing& timing, bool is_alone, const BenchPage& page) {
  Text text(page.terminal);
  text.Paragraph(
      "",
      absl::StrCat(TimeText(timing), " on the GPU: the median of ",
                   CountOf(timing.calls, "call", "calls"), ", with ", Conditions(page), "."),
      "1");
  text.Work(timing);
  text.Findings(timing);
  std::vector<std::string> notes = timing.notes;
  if (is_alone && !timing.is_tight()) notes.emplace_back(kLooseNote);
  text.Notes(notes);
  return text.str();
}

std::string TextOf(const bench::Change& change, const bench::Timing& before,
                   const bench::Timing& after, const BenchPage& page) {
  Text text(page.terminal);
  const std::string times = DurationText(before.median_ns) + " → " + DurationText(after.median_ns);
  if (change.verdict == Verdict::kFaster) {
    text.Paragraph("", "Faster: " + times + ", " + Factor(1 / change.ratio) + " as fast.", "1;32");
  } else if (change.verdict == Verdict::kSlower) {
    text.Paragraph("", "Slower: " + times + ", " + Factor(change.ratio) + " as long.", "1;31");
  } else {
    text.Paragraph("", "Within noise: " + times + ".", "1");
  }
  text.Paragraph("", absl::StrCat("The GPU's time changed by ", ChangeText(change.interval.low),
                                  " to ", ChangeText(change.interval.high), ", over ",
                                  CountOf(after.calls, "call", "calls"), " of each with ",
                                  Conditions(page), "."));
  for (const std::string& reason : change.reasons) text.Paragraph("  - ", reason);
  text.Findings(after);
  std::vector<std::string> notes = after.notes;
  if (!change.is_tight) notes.emplace_back(kLooseNote);
  text.Notes(notes);
  return text.str();
}

void AddKernel(const bench::Timing& timing, size_t index, JsonWriter& json) {
  const KernelRuns& kernel = timing.work.kernels[index];
  const LaunchSummary& summary = timing.summaries[index];
  const LaunchShape& shape = kernel.shape;
  json.BeginObject()
      .Add("name", QualifiedName(kernel.symbol))
      .Add("time_ns", std::llround(timing.TimeInCallNs(kernel)))
      .Add("launches", Rounded(timing.LaunchesInCall(kernel), 2));
  if (SizeOf(shape.block) > 0) {
    json.AddList("grid", shape.grid)
        .AddList("block", shape.block)
        .Add("registers_per_thread", shape.registers_per_thread)
        .Add("shared_bytes", shape.static_shared_bytes + uint64_t{shape.dynamic_shared_bytes});
  }
  if (!kernel.config.empty()) json.Add("config", kernel.config);
  if (summary.verdict) json.Add("verdict", *summary.verdict).Add("summary", summary.text);
  json.End();
}

// With the names that a finding has in the JSON of `diagnose`.
void AddFinding(const diagnosis::Finding& finding, JsonWriter& json) {
  json.BeginObject()
      .Add("rule", finding.rule)
      .Add("title", finding.title)
      .Add("kernel", QualifiedName(finding.kernel.value_or("")))
      .Add("estimated_speedup", Rounded(finding.estimated_speedup, 2))
      .Add("evidence", finding.evidence)
      .Add("advice", finding.advice);
  if (const std::optional<diagnosis::SourceLine>& source = finding.source) {
    json.Key("source").BeginObject().Add("file", source->file).Add("line", source->line);
    if (!source->text.empty()) json.Add("text", source->text);
    json.End();
  }
  json.End();
}

void AddTiming(const bench::Timing& timing, bool is_alone, const BenchPage& page,
               JsonWriter& json) {
  json.BeginObject()
      .Add("median_ns", std::llround(timing.median_ns))
      .AddList("interval_ns", std::array{std::llround(timing.median_ns * timing.interval.low),
                                         std::llround(timing.median_ns * timing.interval.high)})
      .Add("is_tight", timing.is_tight())
      .Add("calls", timing.calls)
      .Add("streams", timing.streams)
      .Add("cache", page.is_cold ? "cold" : "warm");
  json.Key("kernels").BeginArray();
  for (size_t i = 0; i < timing.work.kernels.size(); ++i) AddKernel(timing, i, json);
  json.End().Key("findings").BeginArray();
  for (const diagnosis::Finding& finding : timing.findings) AddFinding(finding, json);
  json.End().AddList("notes", timing.notes).Add("text", TextOf(timing, is_alone, page)).End();
}

}  // namespace

void WriteTiming(const bench::Timing& timing, const BenchPage& page, std::ostream& out) {
  JsonWriter json;
  AddTiming(timing, /*is_alone=*/true, page, json);
  out << json.text() << '\n';
}

void WriteChange(const bench::Change& change, const bench::Timing& before,
                 const bench::Timing& after, const BenchPage& page, std::ostream& out) {
  constexpr std::array kVerdicts = {"slower", "faster", "within noise"};
  JsonWriter json;
  json.BeginObject()
      .Add("verdict", kVerdicts.at(static_cast<size_t>(change.verdict)))
      .Add("speedup", Rounded(1 / change.ratio, 4))
      .AddList("speedup_interval", std::array{Rounded(1 / change.interval.high, 4),
                                              Rounded(1 / change.interval.low, 4)})
      .Add("is_tight", change.is_tight)
      .AddList("reasons", change.reasons);
  AddTiming(before, /*is_alone=*/false, page, json.Key("old"));
  AddTiming(after, /*is_alone=*/false, page, json.Key("new"));
  out << json.Add("text", TextOf(change, before, after, page)).End().text() << '\n';
}

}  // namespace klt::viewer
