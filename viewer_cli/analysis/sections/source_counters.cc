#include <cctype>

#include "common/base/text.h"
#include "viewer_cli/analysis/sections/section.h"
#include "viewer_cli/analysis/source/code_words.h"
#include "viewer_cli/analysis/source/source_texts.h"

namespace klt::viewer {
namespace {

constexpr size_t kLinesShown = 5;

FigureGroup StallSamples(const LaunchValues& values, const CodeProfile& code) {
  FigureGroup group{"Stall samples, by reason",
                    "Warps that were found in each state, which the warp states explain. Good when "
                    "issuing and not selected lead.",
                    Layout::kRanked};
  for (const std::string& reason : code.stall_reasons) {
    std::string label = StallWords(reason);
    label[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(label[0])));
    group.figures.push_back({values.Find(std::string(kStallMetricPrefix) + reason), label});
  }
  SortLargestFirst(group);
  return group;
}

void AddHottestLines(const CodeProfile& code, SourceTexts& sources, Section& section) {
  std::vector<const LineCost*> lines = code.HottestLines();
  if (lines.empty()) return;
  lines.resize(std::min(lines.size(), kLinesShown));
  Table table{.name = "hottest_lines",
              .title = "Hottest lines",
              .columns = {{"Line", "", ""},
                          {"", "file", "file"},
                          {"", "line", "line"},
                          {"Samples", "samples", "samples", Kind::kNumber},
                          {"Share", "samples_percent", "samples_percent", Kind::kPercent},
                          {"Instructions", "instructions", "instructions", Kind::kNumber},
                          {"Source", "source", "source"}},
              .notes = {"`kernelight source` has more."}};
  std::set<std::string> warnings;
  for (const LineCost* line : lines) {
    const auto count = [&](Tally tally) {
      return code.Has(tally) ? Count(line->charged[tally]) : Cell();
    };
    const CodeFile& file = code.files[line->place.file];
    const SourceText& source = sources.Of(file);
    const std::optional<std::string_view> text = source.Line(line->place.line);
    table.rows.push_back(
        {PlaceText(code, line->place), file.path, Count(line->place.line), count(Tally::kSamples),
         Maybe(ShareOf(code, line->charged, Tally::kSamples)), count(Tally::kInstructions),
         text ? Cell(std::string(Trim(*text))) : Cell()});
    if (!source.warning.empty()) warnings.insert(source.warning);
  }
  section.tables.push_back(std::move(table));
  section.notes.insert(section.notes.end(), warnings.begin(), warnings.end());
}

}  // namespace

Section SourceCountersSection(const LaunchValues& values, const CodeProfile& code,
                              SourceTexts& sources) {
  Section section{
      .groups =
          {List(
               values, "",
               {{"Branches", "smsp__inst_executed_op_branch.sum",
                 "Counted for each warp. Unrolling makes them fewer."},
                {"Branches per instruction", "derived__smsp__inst_executed_op_branch_pct",
                 "Under 0.1 is usual."},
                {"Branch efficiency", "smsp__sass_average_branch_targets_threads_uniform.pct",
                 "Branches at which all active threads of a warp went the same way. 100% is best."},
                {"Divergent branches", "smsp__sass_branch_targets_threads_divergent.sum",
                 "A warp runs both sides of these in turn. None is best."}}),
           List(values, "Global sectors",
                {{"Touched", "memory_l2_theoretical_sectors_global"},
                 {"If coalesced", "memory_l2_theoretical_sectors_global_ideal"},
                 {"Excess", "derived__memory_l2_theoretical_sectors_global_excessive"}},
                "The 32-byte pieces that global accesses touch, before any cache. No excess is "
                "best: "
                "let neighbouring threads access neighbouring addresses."),
           List(values, "Shared wavefronts",
                {{"Taken", "memory_l1_wavefronts_shared"},
                 {"Without conflicts", "memory_l1_wavefronts_shared_ideal"},
                 {"Excess", "derived__memory_l1_wavefronts_shared_excessive"}},
                "Turns through the banks of shared memory. No excess is best: pad or swizzle the "
                "array.")},
      .lacks_more = !code.Has(Tally::kSamples)};
  if (!code.Has(Tally::kSamples) && !code.Has(Tally::kInstructions)) return section;
  if (code.total[Tally::kSamples] > 0 && !code.stall_reasons.empty()) {
    section.groups.push_back(StallSamples(values, code));
  }
  AddHottestLines(code, sources, section);
  if (!code.why_no_lines.empty()) section.notes.push_back(code.why_no_lines);
  section.notes.push_back(MethodNote(code));
  return section;
}

}  // namespace klt::viewer
