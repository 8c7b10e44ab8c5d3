#include "viewer_cli/report/source_data.h"

#include <array>
#include <map>

#include "common/base/kernel_name.h"
#include "viewer_cli/analysis/source/code_words.h"

namespace klt::viewer::report {
namespace {

constexpr size_t kTabWidth = 4;

struct TallyColumn {
  Tally tally;
  const char* title;
  const char* meaning;
};

constexpr auto kColumns = std::to_array<TallyColumn>({
    {Tally::kSamples, "Stall samples",
     "Where warps were found. One that waits for a load is found where the result is used."},
    {Tally::kInstructions, "Instructions", "Executed, counted for each warp."},
    {Tally::kExcessGlobalSectors, "Excess sectors",
     "32-byte sectors of global memory beyond those that coalesced accesses would touch."},
    {Tally::kExcessSharedWavefronts, "Bank conflicts",
     "Turns through shared memory's banks beyond the fewest possible."},
    {Tally::kLocalSectors, "Local sectors", "Of spilled registers and indexed arrays."},
    {Tally::kDivergentBranches, "Divergent branches", "Branches at which a warp split."},
});

// Those of a fault are left out where the kernel does not have it.
std::vector<TallyColumn> ColumnsOf(const CodeProfile& profile) {
  std::vector<TallyColumn> columns;
  for (const TallyColumn& column : kColumns) {
    const bool is_usual = column.tally == Tally::kSamples || column.tally == Tally::kInstructions;
    if (profile.Has(column.tally) && (is_usual || profile.total[column.tally] > 0)) {
      columns.push_back(column);
    }
  }
  return columns;
}

Json CostData(const CodeCost& cost, const std::vector<TallyColumn>& columns) {
  return Json::Object(
      {{"tallies", Json::Each(columns, [&](const TallyColumn& each) { return cost[each.tally]; })},
       {"stalls", cost.stalls}});
}

Json PlaceData(CodeLine place) { return std::vector{place.file, place.line}; }

}  // namespace

std::string WithoutTabs(std::string_view line) {
  std::string text;
  for (const char c : line)
    text.append(c == '\t' ? kTabWidth - text.size() % kTabWidth : 1, c == '\t' ? ' ' : c);
  return text;
}

SourceWriter::SourceWriter(const Subject& subject)
    : shows_code_(subject.shows_source),
      profiler_(subject.trace, shows_code_ ? Disassembly::kIfAvailable : Disassembly::kNone),
      texts_(subject.trace, subject.source_folders) {}

Json SourceWriter::FileData(const CodeProfile& profile, uint32_t file) {
  const CodeFile& info = profile.files[file];
  const SourceText withheld{.warning = kWithheldSource};
  const SourceText& text = shows_code_ ? texts_.Of(info) : withheld;
  std::map<uint32_t, const CodeCost*> costs;
  for (const LineCost& cost : profile.lines) {
    if (cost.place.file != file) continue;
    const uint32_t own = cost.place.line;
    costs[own] = info.is_library ? &cost.self : &cost.charged;
    for (uint32_t near = own - std::min(own, kContextLines); near <= own + kContextLines; ++near) {
      if (text.Line(near)) costs.try_emplace(near);
    }
  }
  const std::vector<TallyColumn> columns = ColumnsOf(profile);
  const auto line_data = [&](const std::pair<const uint32_t, const CodeCost*>& line) {
    return Json::Object(
        {{"number", line.first},
         {"text", WithoutTabs(text.Line(line.first).value_or(""))},
         {"cost", line.second != nullptr ? CostData(*line.second, columns) : Json()}});
  };
  return Json::Object({{"path", info.path},
                       {"isLibrary", info.is_library},
                       {"warning", text.warning},
                       {"lines", Json::Each(costs, line_data)}});
}

SourceData SourceWriter::DataOf(const Counters& launch) {
  if (launch.instructions.empty()) return {};
  const CodeProfile profile = profiler_.ProfileOf(launch);
  const std::vector<TallyColumn> columns = ColumnsOf(profile);
  std::vector<Json> files;
  files.reserve(profile.files.size());
  for (uint32_t file = 0; file < profile.files.size(); ++file)
    files.push_back(FileData(profile, file));

  SourceData data;
  const std::vector<const LineCost*> hottest = profile.HottestLines();
  if (!hottest.empty()) {
    const CodeLine place = hottest.front()->place;
    const CodeFile& file = profile.files[place.file];
    data.hottest_line = Json::Object(
        {{"file", file.path},
         {"line", place.line},
         {"text", WithoutTabs(shows_code_ ? texts_.Of(file).Line(place.line).value_or("") : "")}});
  }
  const auto instruction_data = [&](const Instruction& instruction) {
    return Json::Object({{"function", instruction.function},
                         {"offset", instruction.offset},
                         {"text", instruction.text},
                         {"lines", Json::Each(instruction.lines, PlaceData)},
                         {"cost", CostData(instruction.cost, columns)}});
  };
  const auto column_data = [](const TallyColumn& column) {
    return Json::Object({{"title", column.title}, {"meaning", column.meaning}});
  };
  const bool lacks_text = shows_code_ && profile.why_no_text != profile.why_no_lines;
  const std::vector<std::string> warnings = {profile.why_no_lines,
                                             profile.is_from_later_launch ? kStandInNote : ""};
  const std::vector<std::string> notes = {lacks_text ? profile.why_no_text : "",
                                          MethodNote(profile)};
  data.listing = Json::Object(
      {{"columns", Json::Each(columns, column_data)},
       {"stallReasons", Json::Each(profile.stall_reasons, StallWords)},
       {"functions", Json::Each(profile.functions, QualifiedName)},
       {"total", CostData(profile.total, columns)},
       {"files", files},
       {"instructions", Json::Each(profile.instructions, instruction_data)},
       {"hottestLines",
        Json::Each(hottest, [](const LineCost* each) { return PlaceData(each->place); })},
       {"warnings", warnings},
       {"notes", notes}});
  return data;
}

}  // namespace klt::viewer::report
