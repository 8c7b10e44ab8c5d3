#include "viewer_cli/analysis/source/source_report.h"

#include <algorithm>
#include <array>

#include "viewer_cli/analysis/sections/profiled_launch.h"
#include "viewer_cli/analysis/source/code_words.h"

namespace klt::viewer {
namespace {

// In the order of Tally.
constexpr std::array<const char*, kTallies> kTallyKeys = {"samples",
                                                          "not_issued_samples",
                                                          "instructions",
                                                          "thread_instructions",
                                                          "enabled_thread_instructions",
                                                          "global_sectors",
                                                          "ideal_global_sectors",
                                                          "excess_sectors",
                                                          "local_sectors",
                                                          "shared_wavefronts",
                                                          "ideal_shared_wavefronts",
                                                          "bank_conflicts",
                                                          "global_tag_requests",
                                                          "divergent_branches",
                                                          "uniform_branches"};
// These are also given without inlined code, and with all of it.
constexpr std::array kMainTallies = {Tally::kSamples, Tally::kInstructions};

using Row = std::vector<Cell>;

void AddColumn(const std::string& key, Table& table) { table.columns.push_back({"", key, key}); }

Table TableOf(const char* name, std::initializer_list<const char*> keys) {
  Table table{.name = name, .columns = {{"", "kernel", "kernel", Kind::kKernel}}};
  for (const char* key : {"launch", "pid"}) AddColumn(key, table);
  for (const char* key : keys) AddColumn(key, table);
  return table;
}

Row RowOf(const LaunchSource& launch, std::initializer_list<Cell> cells) {
  Row row = {launch.kernel, Count(launch.launch), Count(launch.pid)};
  row.insert(row.end(), cells);
  return row;
}

void AddCostColumns(const std::vector<std::string>& stall_reasons, Table& table) {
  for (const char* key : kTallyKeys) AddColumn(key, table);
  for (const char* key : {"samples_percent", "instructions_percent", "main_stall"}) {
    AddColumn(key, table);
  }
  for (const std::string& reason : stall_reasons) AddColumn("stall_" + reason, table);
}

Cell TallyCell(const CodeProfile& code, const CodeCost& cost, Tally tally) {
  return code.Has(tally) ? Count(cost[tally]) : Cell();
}

void AddCostCells(const CodeProfile& code, const CodeCost& cost,
                  const std::vector<std::string>& stall_reasons, Row& row) {
  for (size_t i = 0; i < kTallies; ++i) row.push_back(TallyCell(code, cost, static_cast<Tally>(i)));
  for (const Tally tally : kMainTallies) row.push_back(Maybe(ShareOf(code, cost, tally)));
  row.push_back(Maybe(MainStall(code, cost)));
  for (const std::string& reason : stall_reasons) {
    const std::optional<size_t> index = code.StallIndex(reason);
    row.push_back(index ? Count(cost.stalls[*index]) : Cell());
  }
}

void AddLines(const LaunchSource& launch, SourceTables& tables) {
  const CodeProfile& code = launch.code;
  const auto add = [&](Row row, const LineCost& line) {
    AddCostCells(code, line.charged, tables.stall_reasons, row);
    for (const CodeCost* cost : {&line.self, &line.inclusive}) {
      for (const Tally tally : kMainTallies) row.push_back(TallyCell(code, *cost, tally));
    }
    tables.lines.rows.push_back(std::move(row));
  };
  const auto has_cost = [](const CodeCost& cost) {
    return cost[Tally::kSamples] > 0 || cost[Tally::kInstructions] > 0;
  };
  std::vector<const LineCost*> lines = code.HottestLines();
  for (const LineCost& line : code.lines) {
    if (!has_cost(line.charged) && has_cost(line.inclusive)) lines.push_back(&line);
  }
  for (const LineCost* line : lines) {
    const std::optional<std::string_view> text = launch.TextOf(line->place);
    add(RowOf(launch, {code.files[line->place.file].path, Count(line->place.line),
                       text ? Cell(std::string(*text)) : Cell(), Cell()}),
        *line);
  }
  for (const auto& [function, cost] : CostsWithoutLine(code)) {
    add(RowOf(launch, {Cell(), Cell(), Cell(), code.functions[function]}), {{}, cost, cost, cost});
  }
}

void AddInstructions(const LaunchSource& launch, SourceTables& tables) {
  const CodeProfile& code = launch.code;
  for (const Instruction& instruction : code.instructions) {
    const std::optional<CodeLine> place = code.ChargedLine(instruction);
    TextList chain;
    for (const CodeLine line : instruction.lines) {
      chain.push_back(code.files[line.file].path + ":" + std::to_string(line.line));
    }
    std::reverse(chain.begin(), chain.end());
    Row row = RowOf(launch, {code.functions[instruction.function], Count(instruction.offset),
                             Given(instruction.opcode), Given(instruction.text),
                             place ? Cell(code.files[place->file].path) : Cell(),
                             place ? Count(place->line) : Cell(), chain});
    AddCostCells(code, instruction.cost, tables.stall_reasons, row);
    tables.instructions.rows.push_back(std::move(row));
  }
}

}  // namespace

void ForEachLaunchSource(const Model& trace, const SourceRequest& request,
                         const std::function<void(const LaunchSource&)>& visit) {
  CodeProfiler plain(trace);
  CodeProfiler disassembling(trace, Disassembly::kIfAvailable);
  SourceTexts sources(trace, request.folders);
  const std::map<uint32_t, TritonVariant> variants = TritonVariantsByKernel(trace);
  std::vector<const Counters*> launches = LaunchesByCost(trace);
  std::ranges::stable_partition(launches, [&](const Counters* counters) {
    return !variants.contains(counters->kernel) || !variants.at(counters->kernel).has_lost();
  });
  for (const Counters* counters : launches) {
    if (counters->instructions.empty()) continue;
    LaunchSource launch{.kernel = trace.KernelName(counters->kernel),
                        .launch = counters->launch,
                        .pid = trace.processes[counters->process].info.pid};
    if (variants.contains(counters->kernel)) launch.triton = variants.at(counters->kernel);
    if (!request.has_instructions) launch.code = plain.ProfileOf(*counters);
    // Without lines, instructions are all that there is to show.
    if (launch.code.lines.empty()) launch.code = disassembling.ProfileOf(*counters);
    const CodeProfile& code = launch.code;
    if (!code.why_no_lines.empty()) launch.warnings.push_back(code.why_no_lines);
    if (!code.why_no_text.empty() && code.why_no_text != code.why_no_lines) {
      launch.warnings.push_back(code.why_no_text);
    }
    for (const CodeFile& file : code.files) {
      launch.texts.push_back(&sources.Of(file));
      const std::string& warning = launch.texts.back()->warning;
      if (!warning.empty() && !file.is_library) launch.warnings.push_back(warning);
    }
    visit(launch);
  }
}

std::map<uint32_t, CodeCost> CostsWithoutLine(const CodeProfile& code) {
  std::map<uint32_t, CodeCost> costs;
  for (const Instruction& instruction : code.instructions) {
    const CodeCost& cost = instruction.cost;
    if (instruction.lines.empty() &&
        (cost[Tally::kSamples] > 0 || cost[Tally::kInstructions] > 0)) {
      costs[instruction.function] += cost;
    }
  }
  return costs;
}

SourceTables::SourceTables(const Trace& trace)
    : launches(TableOf("launches",
                       {"sample_period_cycles", "taken_from", "warnings", "config", "tuning"})),
      files(TableOf("files", {"file", "state", "found_at", "origin"})),
      lines(TableOf("lines", {"file", "line", "source", "function"})),
      instructions(TableOf("instructions",
                           {"function", "offset", "opcode", "sass", "file", "line", "inlining"})) {
  std::set<std::string> reasons;
  for (const Counters& launch : trace.counters) {
    for (std::string& reason : TotalsOf(launch).stall_reasons) reasons.insert(std::move(reason));
  }
  stall_reasons.assign(reasons.begin(), reasons.end());
  for (Table* table : {&launches, &lines, &instructions}) AddCostColumns(stall_reasons, *table);
  for (const std::string prefix : {"self_", "inclusive_"}) {
    for (const Tally tally : kMainTallies) {
      AddColumn(prefix + kTallyKeys[static_cast<size_t>(tally)], lines);
    }
  }
}

void SourceTables::Add(const LaunchSource& launch, bool has_instructions) {
  constexpr std::array kStates = {"missing", "as_compiled", "touched", "changed"};
  const CodeProfile& code = launch.code;
  Row row =
      RowOf(launch, {code.sample_period_cycles != 0 ? Count(code.sample_period_cycles) : Cell(),
                     code.is_from_later_launch ? "later_launch" : "this_launch", launch.warnings,
                     launch.triton ? Given(launch.triton->config) : Cell(),
                     launch.triton ? Given(launch.triton->Tuning()) : Cell()});
  AddCostCells(code, code.total, stall_reasons, row);
  launches.rows.push_back(std::move(row));
  for (size_t i = 0; i < code.files.size(); ++i) {
    const SourceText& text = *launch.texts[i];
    files.rows.push_back(
        RowOf(launch, {code.files[i].path, kStates[static_cast<size_t>(text.state)],
                       Given(text.found_at), code.files[i].is_library ? "library" : "own"}));
  }
  AddLines(launch, *this);
  if (has_instructions) AddInstructions(launch, *this);
}

}  // namespace klt::viewer
