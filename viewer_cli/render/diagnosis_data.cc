// A diagnosis as CSV and JSON.
#include <nlohmann/json.hpp>

#include "common/base/kernel_name.h"
#include "viewer_cli/render/diagnosis_formats.h"
#include "viewer_cli/render/tables.h"

namespace klt::viewer {
namespace {

using diagnosis::Breakdown;
using diagnosis::Diagnosis;
using diagnosis::Finding;
using diagnosis::kParts;
using diagnosis::PartInfo;
using Json = nlohmann::ordered_json;

double Percent(const Breakdown& breakdown, const PartInfo& info) {
  return 100.0 * static_cast<double>(breakdown[info.part]) /
         static_cast<double>(std::max<int64_t>(breakdown.wall_ns(), 1));
}

void AddKernel(const std::string& symbol, const LaunchShape& shape, Json& json) {
  json["kernel"] = QualifiedName(symbol);
  json["grid"] = shape.grid;
  json["block"] = shape.block;
}

Json ToJson(const diagnosis::SourceLine& source) {
  Json json = {{"file", source.file}, {"line", source.line}};
  if (!source.text.empty()) json["text"] = source.text;
  return json;
}

std::optional<int64_t> SavedInStep(const Finding& finding, double steps) {
  if (steps == 0 || !finding.working_speedup) return std::nullopt;
  return static_cast<int64_t>(static_cast<double>(finding.saved_ns) / steps);
}

Json ToJson(const Finding& finding, double steps) {
  Json json = {{"rule", finding.rule}, {"title", finding.title}};
  if (finding.kernel) AddKernel(*finding.kernel, finding.shape, json);
  json["estimated_speedup"] = finding.estimated_speedup;
  json["program_speedup"] = finding.program_speedup;
  if (finding.working_speedup) json["working_speedup"] = *finding.working_speedup;
  json["saved_ns"] = finding.saved_ns;
  if (const auto ns = SavedInStep(finding, steps)) json["saved_per_step_ns"] = *ns;
  if (!finding.hidden_by.empty()) {
    json["hidden_by"] = finding.hidden_by;
    json["saved_alone_ns"] = finding.saved_alone_ns;
  }
  json["evidence"] = finding.evidence;
  json["advice"] = finding.advice;
  if (finding.kernel) {
    json["model"] = finding.model;
    json["basis"] = finding.is_from_shape_alone ? "launch_shape" : "counters";
  }
  if (!finding.ranks.empty()) json["ranks"] = finding.ranks;
  if (finding.source) json["source"] = ToJson(*finding.source);
  for (const diagnosis::SourceLine& line : finding.related) json["related"].push_back(ToJson(line));
  return json;
}

Json ToJson(const diagnosis::SoundKernel& kernel) {
  Json json;
  AddKernel(kernel.kernel, kernel.shape, json);
  json["total_ns"] = kernel.total_ns;
  json["limit"] = kernel.limit ? Json(*kernel.limit) : Json();
  json["text"] = kernel.text;
  return json;
}

void AddBreakdown(const Breakdown& breakdown, Json& json) {
  json["wall_ns"] = breakdown.wall_ns();
  json["working_ns"] = breakdown.working_ns();
  for (const PartInfo& info : kParts) {
    json["breakdown"].push_back({{"part", info.key},
                                 {"time_ns", breakdown[info.part]},
                                 {"percent", Percent(breakdown, info)}});
  }
}

}  // namespace

void WriteDiagnosisCsv(const Diagnosis& diagnosis, std::ostream& out) {
  Table findings{.columns = {{.csv = "Rule"},
                             {.csv = "Kernel", .kind = Kind::kKernel},
                             {.csv = "Estimated Speedup", .csv_decimals = 3},
                             {.csv = "Working Speedup", .csv_decimals = 3},
                             {.csv = "Saved (ns)"},
                             {.csv = "Evidence"},
                             {.csv = "Advice"},
                             {.csv = "File"},
                             {.csv = "Line"},
                             {.csv = "Program Speedup", .csv_decimals = 3},
                             {.csv = "Model"},
                             {.csv = "Saved per Step (ns)"},
                             {.csv = "Saved Alone (ns)"}}};
  for (const Finding& finding : diagnosis.findings) {
    findings.rows.push_back(
        {finding.rule, Maybe(finding.kernel), finding.estimated_speedup,
         Maybe(finding.working_speedup), finding.saved_ns, finding.evidence, finding.advice,
         finding.source ? Cell(finding.source->file) : Cell(),
         finding.source ? Count(finding.source->line) : Cell(), finding.program_speedup,
         finding.model, Maybe(SavedInStep(finding, diagnosis.steps)),
         finding.hidden_by.empty() ? finding.saved_ns : finding.saved_alone_ns});
  }
  Table parts{
      .columns = {{.csv = "Part"}, {.csv = "Time (ns)"}, {.csv = "Time (%)", .csv_decimals = 3}}};
  for (const PartInfo& info : kParts) {
    if (diagnosis.gpus.empty()) break;
    parts.rows.push_back({std::string(info.key), diagnosis.breakdown[info.part],
                          Percent(diagnosis.breakdown, info)});
  }
  WriteCsv(findings, out);
  out << '\n';
  WriteCsv(parts, out);
}

void WriteDiagnosisJson(const Diagnosis& diagnosis, std::ostream& out) {
  Json json = {{"findings", Json::array()},  {"sound_kernels", Json::array()},
               {"wall_ns", nullptr},         {"working_ns", nullptr},
               {"breakdown", Json::array()}, {"gpus", Json::array()},
               {"notes", diagnosis.notes}};
  for (const Finding& finding : diagnosis.findings)
    json["findings"].push_back(ToJson(finding, diagnosis.steps));
  for (const auto& kernel : diagnosis.sound_kernels)
    json["sound_kernels"].push_back(ToJson(kernel));
  if (!diagnosis.gpus.empty()) AddBreakdown(diagnosis.breakdown, json);
  if (diagnosis.steps > 0) {
    json["steps"] = diagnosis.steps;
    json["step_ns"] = static_cast<int64_t>(diagnosis.breakdown.working_ns() / diagnosis.steps);
  }
  for (const diagnosis::GpuBreakdown& gpu : diagnosis.gpus) {
    Json entry = {
        {"pid", gpu.pid}, {"device", gpu.device}, {"rank", gpu.rank ? Json(*gpu.rank) : Json()}};
    if (gpu.wait_ns) entry["wait_ns"] = *gpu.wait_ns;
    AddBreakdown(gpu.breakdown, entry);
    json["gpus"].push_back(std::move(entry));
  }
  // Bytes that are not UTF-8 become U+FFFD, since JSON cannot hold them. Escapes keep a name
  // from steering the terminal.
  out << json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) << '\n';
}

}  // namespace klt::viewer
