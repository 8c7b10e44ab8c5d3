#include "viewer_cli/render/source_picture.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "viewer_cli/analysis/source/code_words.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/render/short_name.h"
#include "viewer_cli/render/source_sheet.h"

namespace klt::viewer {
namespace {

// Cooler lines get no remarks, which would bury the hot ones.
constexpr double kRemarkablePercent = 2;
constexpr size_t kLibraryLinesShown = 5;
constexpr uint32_t kContextLines = 3;
constexpr size_t kShortestSkippedRun = 4;

std::pair<uint64_t, uint64_t> HeatOf(const CodeCost& cost) {
  return {cost[Tally::kSamples], cost[Tally::kInstructions]};
}

bool HasHeat(const CodeCost& cost) { return HeatOf(cost) != HeatOf({}); }

// Of the samples, or of the instructions if there are none.
double PercentOf(const CodeProfile& code, const CodeCost& cost) {
  return ShareOf(code, cost, Tally::kSamples)
      .value_or(ShareOf(code, cost, Tally::kInstructions).value_or(0));
}

void Prose(const std::string& text, const char* style, const Terminal& terminal,
           std::ostream& out) {
  for (const std::string& line : Wrap(Printable(text), terminal.width)) {
    out << terminal.Styled(line, style) << '\n';
  }
}

std::string Totals(const LaunchSource& launch) {
  const CodeProfile& code = launch.code;
  std::vector<std::string> parts;
  const auto add = [&](Tally tally, const char* one, const char* many) {
    if (!code.Has(tally)) return;
    parts.push_back(code.total[tally] > 0 ? CountOf(code.total[tally], one, many)
                                          : absl::StrCat("no ", many));
  };
  add(Tally::kSamples, "stall sample", "stall samples");
  add(Tally::kInstructions, "instruction", "instructions");
  add(Tally::kExcessGlobalSectors, "excess sector", "excess sectors");
  add(Tally::kExcessSharedWavefronts, "bank conflict", "bank conflicts");
  return absl::StrCat("Launch ", launch.launch, " of process ", launch.pid, ": ", Join(parts, ", "),
                      ".");
}

SheetRow RowWithStalls(const CodeProfile& code, std::string label, const CodeCost& cost,
                       std::string_view text) {
  SheetRow row{std::move(label), &cost, std::string(Trim(text))};
  if (cost[Tally::kSamples] > 0 && PercentOf(code, cost) >= kRemarkablePercent) {
    row.remarks.push_back("↳ " + StallsText(code, cost));
  }
  return row;
}

// Also keeps the worst line of each fault, however cool: its stalls fall on the lines that use it.
void KeepHottest(size_t count, Sheet& sheet) {
  std::vector<SheetRow>& rows = sheet.rows;
  std::stable_sort(rows.begin(), rows.end(), [](const SheetRow& a, const SheetRow& b) {
    return HeatOf(*a.cost) > HeatOf(*b.cost);
  });
  std::set<const CodeCost*> kept;
  for (size_t i = 0; i < std::min(count, rows.size()); ++i) kept.insert(rows[i].cost);
  for (const Tally fault : {Tally::kExcessGlobalSectors, Tally::kExcessSharedWavefronts}) {
    const auto worst = std::max_element(rows.begin(), rows.end(), [&](auto& a, auto& b) {
      return (*a.cost)[fault] < (*b.cost)[fault];
    });
    if (worst != rows.end() && (*worst->cost)[fault] > 0) kept.insert(worst->cost);
  }
  const size_t left_out =
      std::erase_if(rows, [&](const SheetRow& row) { return !kept.contains(row.cost); });
  if (left_out > 0) rows.push_back({.text = "and " + NumberText(left_out) + " more"});
}

// Where the user's own functions were inlined, their lines have the cost.
std::vector<std::string> CalleeRemark(const CodeProfile& code, const LineCost& line) {
  const double inclusive = PercentOf(code, line.inclusive);
  if (inclusive - PercentOf(code, line.charged) < kRemarkablePercent ||
      code.files[line.place.file].is_library) {
    return {};
  }
  return {absl::StrFormat("↳ %.1f%% with inlined calls", inclusive)};
}

Sheet HottestLines(const LaunchSource& launch, const std::map<uint32_t, CodeCost>& without_line,
                   size_t count) {
  const CodeProfile& code = launch.code;
  Sheet sheet{"Hottest lines", "Line", "Source"};
  for (const LineCost& line : code.lines) {
    const std::vector<std::string> callees = CalleeRemark(code, line);
    if (!HasHeat(line.charged) && callees.empty()) continue;
    SheetRow row = RowWithStalls(code, PlaceText(code, line.place), line.charged,
                                 launch.TextOf(line.place).value_or(""));
    row.remarks.insert(row.remarks.end(), callees.begin(), callees.end());
    sheet.rows.push_back(std::move(row));
  }
  for (const auto& [function, cost] : without_line) {
    sheet.rows.push_back(
        RowWithStalls(code, "no line", cost, "in " + FunctionName(code.functions[function])));
  }
  KeepHottest(count, sheet);
  return sheet;
}

Sheet LibraryLines(const LaunchSource& launch) {
  const CodeProfile& code = launch.code;
  Sheet sheet{"Inlined library code, which the lines above include", "Line", "Source"};
  for (const LineCost& line : code.lines) {
    if (code.files[line.place.file].is_library && !HasHeat(line.charged) &&
        PercentOf(code, line.self) >= kRemarkablePercent) {
      sheet.rows.push_back({PlaceText(code, line.place), &line.self,
                            std::string(Trim(launch.TextOf(line.place).value_or("")))});
    }
  }
  KeepHottest(kLibraryLinesShown, sheet);
  return sheet;
}

std::string OffsetText(const Instruction& instruction) {
  return absl::StrFormat("%04x", instruction.offset);
}

Sheet HottestInstructions(const CodeProfile& code, size_t count) {
  Sheet sheet{"Hottest instructions", "Offset", "Instruction"};
  for (const Instruction& instruction : code.instructions) {
    if (!HasHeat(instruction.cost)) continue;
    sheet.rows.push_back(
        RowWithStalls(code, OffsetText(instruction), instruction.cost, instruction.text));
    if (code.functions.size() > 1) {
      sheet.rows.back().remarks.push_back("↳ in " +
                                          FunctionName(code.functions[instruction.function]));
    }
  }
  KeepHottest(count, sheet);
  return sheet;
}

// The file's lines that have code, and a few around them.
Sheet SourceListing(const LaunchSource& launch, uint32_t file) {
  const CodeProfile& code = launch.code;
  std::map<uint32_t, const LineCost*> shown;
  for (const LineCost& line : code.lines) {
    if (line.place.file != file || (code.files[file].is_library && !HasHeat(line.charged)))
      continue;
    const uint32_t number = line.place.line;
    for (uint32_t near = number - std::min(number, kContextLines); near <= number + kContextLines;
         ++near) {
      if (launch.TextOf({file, near})) shown.try_emplace(near);
    }
    shown[number] = &line;
  }
  Sheet sheet{code.files[file].path, "Line", "Source", /*is_listing=*/true};
  for (const auto& [number, line] : shown) {
    if (!sheet.rows.empty() && !shown.contains(number - 1)) sheet.rows.push_back({.text = "   …"});
    SheetRow row{std::to_string(number), nullptr,
                 std::string(launch.TextOf({file, number}).value_or(""))};
    if (line != nullptr) {
      row.cost = &line->charged;
      row.remarks = CalleeRemark(code, *line);
    }
    sheet.rows.push_back(std::move(row));
  }
  return sheet;
}

// How many instructions of one function, from this one on, neither ran nor were sampled.
size_t IdleRun(const std::vector<Instruction>& instructions, size_t first) {
  size_t end = first;
  while (end < instructions.size() && !HasHeat(instructions[end].cost) &&
         instructions[end].function == instructions[first].function) {
    ++end;
  }
  return end - first;
}

std::vector<Sheet> InstructionListings(const LaunchSource& launch) {
  const CodeProfile& code = launch.code;
  std::vector<Sheet> sheets;
  std::optional<CodeLine> heading;
  for (size_t i = 0; i < code.instructions.size(); ++i) {
    const Instruction& instruction = code.instructions[i];
    if (i == 0 || instruction.function != code.instructions[i - 1].function) {
      sheets.push_back({"Instructions of " + FunctionName(code.functions[instruction.function]),
                        "Offset", "Instruction", /*is_listing=*/true});
      heading.reset();
    }
    std::vector<SheetRow>& rows = sheets.back().rows;
    const size_t idle = code.Has(Tally::kInstructions) ? IdleRun(code.instructions, i) : 0;
    if (idle >= kShortestSkippedRun) {
      rows.push_back({.text = "   … " + NumberText(idle) + " that never ran"});
      i += idle - 1;
      continue;
    }
    const std::optional<CodeLine> place = code.ChargedLine(instruction);
    if (place != std::exchange(heading, place)) {
      rows.push_back({.text = place ? PlaceText(code, *place) + "  " +
                                          std::string(Trim(launch.TextOf(*place).value_or("")))
                                    : "no line"});
    }
    rows.push_back(
        RowWithStalls(code, OffsetText(instruction), instruction.cost, instruction.text));
  }
  return sheets;
}

}  // namespace

void DrawSource(const LaunchSource& launch, const SourceView& view, const Terminal& terminal,
                std::ostream& out) {
  const CodeProfile& code = launch.code;
  const auto draw = [&](const Sheet& sheet) { DrawSheet(sheet, code, terminal, out); };
  out << terminal.Bold(ShortKernelName(launch.kernel, terminal.width)) << '\n';
  if (launch.triton) Prose(launch.triton->Label(), "1", terminal, out);
  Prose(Totals(launch), "", terminal, out);
  for (const std::string& warning : launch.warnings) Prose(warning, "33", terminal, out);
  if (code.is_from_later_launch) Prose(kStandInNote, "33", terminal, out);
  if (code.lines.empty()) {
    draw(HottestInstructions(code, view.hottest));
  } else {
    draw(HottestLines(launch, CostsWithoutLine(code), view.hottest));
    draw(LibraryLines(launch));
  }
  for (uint32_t file = 0; view.lists_source && file < code.files.size(); ++file) {
    draw(SourceListing(launch, file));
  }
  if (view.lists_instructions) {
    for (const Sheet& sheet : InstructionListings(launch)) draw(sheet);
  }
  out << '\n';
  Prose(MethodNote(code), "2", terminal, out);
}

}  // namespace klt::viewer
