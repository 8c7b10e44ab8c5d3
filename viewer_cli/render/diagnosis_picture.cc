// A diagnosis on the terminal: bars for the breakdown, then the findings.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "common/base/text.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/render/diagnosis_formats.h"
#include "viewer_cli/render/short_name.h"

namespace klt::viewer {
namespace {

using diagnosis::Breakdown;
using diagnosis::Diagnosis;
using diagnosis::Finding;
using diagnosis::Group;
using diagnosis::kParts;
using diagnosis::Part;
using diagnosis::PartInfo;

constexpr size_t kNarrowestDiagnosis = 40;
constexpr size_t kWidestDiagnosis = 100;  // Longer lines of prose are hard to read.
constexpr size_t kPartNameWidth = 36;
constexpr size_t kNumberWidth = 9;
constexpr size_t kMostFindings = 10;
constexpr size_t kMostSoundKernels = 10;

struct PartLook {
  const char* glyph;
  const char* colour;
};

// Kernels and copies look as they do in the timeline.
PartLook LookOf(const PartInfo& info) {
  if (info.part == Part::kKernels) return {"█", "32"};
  if (info.part == Part::kCopies) return {"▒", "34"};
  if (info.part == Part::kCommunication) return {"▓", "35"};
  return info.group == Group::kIdle ? PartLook{"░", "33"} : PartLook{"·", "2"};
}

bool HasWorkingView(const Breakdown& breakdown) {
  return breakdown.working_ns() > 0 && breakdown.wall_ns() > breakdown.working_ns();
}

// With its grid and block, where there is room.
std::string KernelText(const std::string& symbol, const LaunchShape& shape, size_t width) {
  const std::string launch =
      absl::StrCat(" <<<", DimensionsText(shape.grid), ", ", DimensionsText(shape.block), ">>>");
  if (2 * launch.size() > width) return ShortKernelName(symbol, width);
  return ShortKernelName(symbol, width - launch.size()) + launch;
}

class Picture {
 public:
  Picture(const Terminal& terminal, std::ostream& out)
      : terminal_(terminal),
        width_(std::clamp(terminal.width, kNarrowestDiagnosis, kWidestDiagnosis)),
        out_(out) {}

  void Draw(const Diagnosis& diagnosis) {
    if (diagnosis.gpus.empty()) {
      out_ << terminal_.Bold("Nothing to diagnose") << '\n';
      for (const std::string& note : diagnosis.notes) Paragraph("", note);
      for (const Finding& finding : diagnosis.findings) DrawFinding(1, finding, diagnosis);
      return;
    }
    out_ << terminal_.Bold("Where the time went") << "\n\n";
    DrawBars(diagnosis);
    DrawParts(diagnosis.breakdown, diagnosis.steps);
    out_ << '\n' << terminal_.Bold("Findings") << '\n';
    if (diagnosis.findings.empty()) Paragraph("  ", kNoFindings);
    for (size_t i = 0; i < diagnosis.findings.size(); ++i) {
      if (i == kMostFindings) {
        out_ << '\n';
        DrawRest(diagnosis.findings.size() - i);
        break;
      }
      DrawFinding(i + 1, diagnosis.findings[i], diagnosis);
    }
    DrawSoundKernels(diagnosis.sound_kernels);
    if (!diagnosis.notes.empty()) out_ << '\n';
    for (const std::string& note : diagnosis.notes) Paragraph("", note, "2");
  }

 private:
  // Later lines are indented as far as `lead` reaches.
  void Paragraph(const std::string& lead, const std::string& text, std::string_view style = "") {
    const size_t indent = DisplayWidth(lead);
    std::string start = terminal_.Dim(lead);
    for (const std::string& line : Wrap(Printable(text), width_ - indent)) {
      out_ << std::exchange(start, std::string(indent, ' ')) << terminal_.Styled(line, style)
           << '\n';
    }
  }

  std::string Bar(const Breakdown& breakdown, size_t cells, bool working_only) const {
    const Shares shares = Apportion(breakdown, static_cast<int64_t>(cells), working_only);
    std::string bar;
    for (size_t i = 0; i < kParts.size(); ++i) {
      std::string run;
      for (int64_t cell = 0; cell < shares[i]; ++cell) run += LookOf(kParts[i]).glyph;
      if (!run.empty()) bar += terminal_.Styled(run, LookOf(kParts[i]).colour);
    }
    return bar;
  }

  void DrawBars(const Diagnosis& diagnosis) {
    const std::vector<diagnosis::GpuBreakdown> shown = GpusToShow(diagnosis);
    size_t label_width = DisplayWidth("Working time");
    for (const auto& gpu : shown) label_width = std::max(label_width, 2 + DisplayWidth(gpu.name));
    label_width = std::min(label_width, width_ / 2);
    const auto draw = [&](const std::string& label, const Breakdown& breakdown, bool working_only) {
      out_ << "  " << PadRight(Truncate(label, label_width), label_width)
           << PadLeft(DurationText(working_only ? breakdown.working_ns() : breakdown.wall_ns()),
                      kNumberWidth)
           << "  " << Bar(breakdown, width_ - label_width - kNumberWidth - 4, working_only) << '\n';
    };
    draw("Wall time", diagnosis.breakdown, false);
    if (HasWorkingView(diagnosis.breakdown) || !shown.empty())
      draw("Working time", diagnosis.breakdown, true);
    for (const auto& gpu : shown) draw("  " + gpu.name, gpu.breakdown, true);
    if (diagnosis.steps > 0) {
      std::string mean =
          diagnosis.steps < 1.5
              ? "the only one"
              : absl::StrCat("the mean of ", NumberText(std::round(diagnosis.steps)));
      if (diagnosis.breakdown[Part::kProfiler] > 0) mean += ", without the cost of tracing";
      out_ << "  " << PadRight("A step", label_width)
           << PadLeft(DurationText(diagnosis.breakdown.working_ns() / diagnosis.steps),
                      kNumberWidth)
           << "  " << terminal_.Dim(Truncate(mean, width_ - label_width - kNumberWidth - 4))
           << '\n';
    }
  }

  void DrawParts(const Breakdown& breakdown, double steps) {
    const bool has_working = HasWorkingView(breakdown);
    const bool has_steps = steps > 0 && width_ >= 6 + kPartNameWidth + 4 * kNumberWidth;
    const size_t label_width =
        std::min(kPartNameWidth, width_ - 6 - kNumberWidth * (has_working ? 3 : 2));
    const Shares of_wall = Apportion(breakdown, 1000, false);
    const Shares of_working = Apportion(breakdown, 1000, true);
    const auto percent = [](int64_t tenths) {
      return PadLeft(absl::StrFormat("%.1f%%", tenths / 10.0), kNumberWidth);
    };
    out_ << '\n'
         << terminal_.Dim(absl::StrCat(PadLeft("Time", 6 + label_width + kNumberWidth),
                                       PadLeft("Wall", kNumberWidth),
                                       has_working ? PadLeft("Working", kNumberWidth) : "",
                                       has_steps ? PadLeft("A step", kNumberWidth) : ""))
         << '\n';
    std::optional<Group> group;
    for (size_t i = 0; i < kParts.size(); ++i) {
      const PartInfo& info = kParts[i];
      const bool is_working = info.is_working();
      if (!IsListed(info, breakdown, of_wall[i] + of_working[i])) continue;
      if (std::exchange(group, info.group) != info.group) {
        out_ << "  " << kGroupTitles[static_cast<size_t>(info.group)] << '\n';
      }
      out_ << "    " << terminal_.Styled(LookOf(info).glyph, LookOf(info).colour) << ' '
           << PadRight(Truncate(info.label, label_width), label_width)
           << PadLeft(DurationText(breakdown[info.part]), kNumberWidth) << percent(of_wall[i])
           << (has_working && is_working ? percent(of_working[i]) : "");
      if (has_steps && (is_working || info.part == Part::kProfiler)) {
        out_ << PadLeft(DurationText(breakdown[info.part] / steps),
                        is_working ? kNumberWidth : 2 * kNumberWidth);
      }
      out_ << '\n';
    }
  }

  void DrawFinding(size_t number, const Finding& finding, const Diagnosis& diagnosis) {
    out_ << '\n';
    Paragraph(absl::StrFormat("%3d. ", number),
              absl::StrCat(finding.title, " (", finding.rule, ")"), "1");
    const auto field = [&](const char* name, const std::string& text, std::string_view style = "") {
      Paragraph("     " + PadRight(name, 10), text, style);
    };
    if (finding.kernel) field("Kernel", KernelText(*finding.kernel, finding.shape, width_ - 15));
    field("Saves", SavingText(finding, diagnosis), "32");
    field("Evidence", finding.evidence);
    const auto line = [&](const char* name, const diagnosis::SourceLine& source) {
      field(name, absl::StrCat(source.file, ":", source.line));
      if (!source.text.empty()) field("", Truncate(Printable(source.text), width_ - 15), "36");
    };
    if (finding.source) line("Source", *finding.source);
    for (const diagnosis::SourceLine& source : finding.related) {
      line(&source == finding.related.data() ? "See also" : "", source);
    }
    field("Fix", finding.advice);
    if (!finding.model.empty()) field("Model", finding.model, "2");
  }

  void DrawSoundKernels(const std::vector<diagnosis::SoundKernel>& kernels) {
    if (!kernels.empty()) out_ << '\n' << terminal_.Bold("Kernels without findings") << "\n\n";
    for (size_t i = 0; i < kernels.size(); ++i) {
      if (i == kMostSoundKernels) return DrawRest(kernels.size() - i);
      Paragraph("  ", KernelText(kernels[i].kernel, kernels[i].shape, width_ - 2));
      Paragraph("     ", kernels[i].text);
    }
  }

  void DrawRest(size_t count) {
    Paragraph("  ",
              absl::StrCat("And ", count, " more. -k picks a kernel, and --format json lists all."),
              "2");
  }

  const Terminal& terminal_;
  size_t width_;
  std::ostream& out_;
};

}  // namespace

Shares Apportion(const Breakdown& breakdown, int64_t total, bool working_only) {
  Shares shares{};
  const int64_t whole_ns = working_only ? breakdown.working_ns() : breakdown.wall_ns();
  if (whole_ns == 0) return shares;
  std::array<double, kParts.size()> remainders{};
  for (size_t i = 0; i < kParts.size(); ++i) {
    if (working_only && !kParts[i].is_working()) continue;
    const double exact = 1.0 * total * breakdown[kParts[i].part] / whole_ns;
    shares[i] = static_cast<int64_t>(exact);
    remainders[i] = exact - shares[i];
  }
  for (int64_t left = total - std::reduce(shares.begin(), shares.end()); left > 0; --left) {
    auto* largest = std::max_element(remainders.begin(), remainders.end());
    ++shares[largest - remainders.begin()];
    *largest = -1;
  }
  return shares;
}

bool IsListed(const PartInfo& info, const Breakdown& breakdown, int64_t tenths) {
  // Beside a long start-up, what is left out of the working time would round to nothing.
  return tenths > 0 ||
         (info.group == Group::kLeftOut && breakdown[info.part] > breakdown.working_ns() / 1000);
}

std::string Factor(double speedup) {
  return absl::StrFormat("%.*f×",
                         speedup < 1.01  ? 3
                         : speedup < 10  ? 2
                         : speedup < 100 ? 1
                                         : 0,
                         speedup);
}

std::string SavedText(int64_t saved_ns, const Diagnosis& diagnosis) {
  return diagnosis.steps > 0 ? DurationText(saved_ns / diagnosis.steps) + " a step"
                             : DurationText(saved_ns);
}

std::string SavingText(const Finding& finding, const Diagnosis& diagnosis) {
  if (finding.rule == diagnosis::kHungCollective) return "the job, which cannot go on";
  // What happens once has no part in a step.
  const bool is_per_step = diagnosis.steps > 0 && finding.working_speedup;
  std::string text = absl::StrCat(
      (finding.kernel && !finding.is_from_shape_alone) || finding.is_predicted ? "about "
                                                                               : "up to ",
      is_per_step ? SavedText(finding.saved_ns, diagnosis) : DurationText(finding.saved_ns));
  if (!finding.hidden_by.empty()) {
    std::vector<size_t> numbers(finding.hidden_by.begin(), finding.hidden_by.end());
    for (size_t& number : numbers) ++number;
    const size_t last = numbers.back();
    numbers.pop_back();
    const bool saves_now = finding.saved_alone_ns > finding.saved_ns / 20;
    return absl::StrCat(
        saves_now ? SavedText(finding.saved_alone_ns, diagnosis) : "nothing", " by itself, but ",
        text, " if ", numbers.empty() ? "finding " : "findings ", absl::StrJoin(numbers, ", "),
        numbers.empty() ? "" : " and ", last, numbers.empty() ? " is" : " are", " fixed too");
  }
  if (finding.is_predicted && !finding.working_speedup) return text + " in the whole run";
  if (is_per_step) {
    return absl::StrCat(
        text, ": ",
        finding.kernel
            ? absl::StrCat("the kernel ", Factor(finding.estimated_speedup), " as fast, ")
            : "",
        finding.kernel ? "a step " : "", Factor(*finding.working_speedup), " as fast");
  }
  absl::StrAppend(&text, finding.kernel ? ": the kernel " : ": ", Factor(finding.estimated_speedup),
                  " as fast");
  if (finding.working_speedup && (finding.kernel || HasWorkingView(diagnosis.breakdown))) {
    absl::StrAppend(&text, ", ", Factor(*finding.working_speedup), " in the working time");
  }
  return text;
}

void DrawDiagnosis(const Diagnosis& diagnosis, const Terminal& terminal, std::ostream& out) {
  Picture(terminal, out).Draw(diagnosis);
}

}  // namespace klt::viewer
