#include "viewer_cli/analysis/source/code_profile.h"

#include <algorithm>
#include <filesystem>

#include "common/base/has_any.h"
#include "viewer_cli/symbols/cubin.h"
#include "viewer_cli/symbols/disassembler.h"

namespace klt::viewer {
namespace {

constexpr std::string_view kNotIssuedSuffix = "_not_issued";
// Chips have about 20. Each costs memory for every instruction.
constexpr size_t kMostStallReasons = 64;

constexpr auto kCountedMetrics = std::to_array<std::pair<std::string_view, Tally>>({
    {"smsp__sass_inst_executed", Tally::kInstructions},
    {"smsp__sass_thread_inst_executed", Tally::kThreadInstructions},
    {"smsp__sass_thread_inst_executed_pred_on", Tally::kEnabledThreadInstructions},
    {"smsp__sass_sectors_mem_global", Tally::kGlobalSectors},
    {"smsp__sass_sectors_mem_global_ideal", Tally::kIdealGlobalSectors},
    {"smsp__sass_sectors_mem_local", Tally::kLocalSectors},
    {"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared", Tally::kSharedWavefronts},
    {"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal", Tally::kIdealSharedWavefronts},
    {"smsp__sass_l1tex_tags_mem_global", Tally::kGlobalTags},
    {"smsp__sass_branch_targets_threads_divergent", Tally::kDivergentBranches},
    {"smsp__sass_branch_targets_threads_uniform", Tally::kUniformBranches},
});

struct Excess {
  Tally excess;
  Tally actual;
  Tally ideal;
};
constexpr std::array kExcesses = {
    Excess{Tally::kExcessGlobalSectors, Tally::kGlobalSectors, Tally::kIdealGlobalSectors},
    Excess{Tally::kExcessSharedWavefronts, Tally::kSharedWavefronts,
           Tally::kIdealSharedWavefronts}};

// Parts of paths. Nobody tunes the first kind; the second may hold the very kernel being tuned.
constexpr std::array kToolkitFolders = {
    "/usr/include/", "/usr/lib/gcc/",     "/usr/local/cuda",           "-linux/include/",
    "/include/c++/", "/include/crt/",     "/include/cuda/std/",        "/include/cuda/__",
    "/cccl/",        "-packages/nvidia/", "__nv_nvrtc_builtin_header", "/triton/language/"};
constexpr std::array kPackageFolders = {"/site-packages/", "/dist-packages/", "/include/cutlass/",
                                        "/include/cute/",  "/cub/cub/",       "/include/cub/",
                                        "/include/thrust/"};

void MarkLibraries(std::vector<CodeFile>& files) {
  const bool has_own_code = std::any_of(files.begin(), files.end(), [](const CodeFile& file) {
    return !HasAny(file.path, kToolkitFolders) && !HasAny(file.path, kPackageFolders);
  });
  for (CodeFile& file : files) {
    file.is_library =
        HasAny(file.path, kToolkitFolders) || (has_own_code && HasAny(file.path, kPackageFolders));
  }
}

// What one metric of an InstructionValues adds to.
struct Destination {
  std::optional<Tally> tally{};
  std::optional<size_t> stall{};
};

// Also notes in `profile` that the metric was collected.
Destination DestinationOf(std::string_view metric, CodeProfile& profile) {
  metric = metric.substr(0, metric.find('.'));
  for (const auto& [name, tally] : kCountedMetrics) {
    if (metric != name) continue;
    profile.is_collected[static_cast<size_t>(tally)] = true;
    return {tally};
  }
  if (!metric.starts_with(kStallMetricPrefix)) return {};
  metric.remove_prefix(kStallMetricPrefix.size());
  const bool is_not_issued = metric.ends_with(kNotIssuedSuffix);
  if (is_not_issued) {
    metric.remove_suffix(kNotIssuedSuffix.size());
    profile.is_collected[static_cast<size_t>(Tally::kNotIssuedSamples)] = true;
  }
  if (!profile.StallIndex(metric) && profile.stall_reasons.size() < kMostStallReasons) {
    profile.stall_reasons.emplace_back(metric);
  }
  return {is_not_issued ? Tally::kNotIssuedSamples : Tally::kSamples, profile.StallIndex(metric)};
}

// Calls visit(values, offset, cost) for each row, and returns the totals.
template <typename Visitor>
CodeProfile ReadRows(const Counters& launch, Visitor visit) {
  CodeProfile profile;
  std::vector<std::vector<Destination>> destinations;
  for (const InstructionValues& values : launch.instructions) {
    if (values.method == InstructionMethod::kSampled) {
      profile.is_collected[static_cast<size_t>(Tally::kSamples)] = true;
      profile.sample_period_cycles = values.sample_period_cycles;
    }
    if (values.stand_in_correlation != 0) profile.is_from_later_launch = true;
    destinations.emplace_back();
    for (const MetricInfo& metric : values.metrics) {
      destinations.back().push_back(DestinationOf(metric.name, profile));
    }
  }
  for (const Excess& kind : kExcesses) {
    profile.is_collected[static_cast<size_t>(kind.excess)] =
        profile.Has(kind.actual) && profile.Has(kind.ideal);
  }
  profile.total.stalls.resize(profile.stall_reasons.size());
  profile.not_issued_stalls.resize(profile.stall_reasons.size());
  for (size_t i = 0; i < launch.instructions.size(); ++i) {
    auto value = launch.instructions[i].values.begin();
    for (const uint64_t offset : launch.instructions[i].offsets) {
      CodeCost cost{.stalls = std::vector<uint64_t>(profile.stall_reasons.size())};
      for (const auto& [tally, stall] : destinations[i]) {
        auto& stalls = tally == Tally::kSamples ? cost.stalls : profile.not_issued_stalls;
        if (tally) cost[*tally] += *value;
        if (stall) stalls[*stall] += *value;
        ++value;
      }
      for (const auto& [excess, actual, ideal] : kExcesses) {
        if (profile.Has(excess)) cost[excess] = cost[actual] - std::min(cost[actual], cost[ideal]);
      }
      profile.total += cost;
      visit(launch.instructions[i], offset, cost);
    }
  }
  return profile;
}

// A function inside a kernel's section is named $KERNEL$FUNCTION.
std::string_view OwnSymbol(std::string_view symbol) {
  return symbol.starts_with('$') ? symbol.substr(symbol.rfind('$') + 1) : symbol;
}

void AddUpLines(CodeProfile& profile) {
  const CodeCost none{.stalls = std::vector<uint64_t>(profile.stall_reasons.size())};
  profile.without_line = none;
  std::map<CodeLine, LineCost> lines;
  for (const Instruction& instruction : profile.instructions) {
    if (instruction.lines.empty()) {
      profile.without_line += instruction.cost;
      continue;
    }
    // A line can be in the chain twice, as in a recursive template.
    for (const CodeLine place : std::set(instruction.lines.begin(), instruction.lines.end())) {
      lines.try_emplace(place, LineCost{place, none, none, none}).first->second.inclusive +=
          instruction.cost;
    }
    lines.at(instruction.lines.front()).self += instruction.cost;
    lines.at(*profile.ChargedLine(instruction)).charged += instruction.cost;
  }
  for (auto& [place, line] : lines) profile.lines.push_back(std::move(line));
}

}  // namespace

CodeCost& CodeCost::operator+=(const CodeCost& other) {
  for (size_t i = 0; i < kTallies; ++i) tallies[i] += other.tallies[i];
  stalls.resize(std::max(stalls.size(), other.stalls.size()));
  for (size_t i = 0; i < other.stalls.size(); ++i) stalls[i] += other.stalls[i];
  return *this;
}

std::optional<size_t> CodeProfile::StallIndex(std::string_view reason) const {
  const auto found = std::find(stall_reasons.begin(), stall_reasons.end(), reason);
  if (found == stall_reasons.end()) return std::nullopt;
  return found - stall_reasons.begin();
}

std::optional<CodeLine> CodeProfile::ChargedLine(const Instruction& instruction) const {
  if (instruction.lines.empty()) return std::nullopt;
  for (const CodeLine place : instruction.lines) {
    if (!files[place.file].is_library) return place;
  }
  return instruction.lines.front();
}

std::vector<const LineCost*> CodeProfile::HottestLines() const {
  const auto heat = [](const LineCost* line) {
    return std::pair(line->charged[Tally::kSamples], line->charged[Tally::kInstructions]);
  };
  std::vector<const LineCost*> hottest;
  for (const LineCost& line : lines) {
    if (heat(&line).first > 0 || heat(&line).second > 0) hottest.push_back(&line);
  }
  std::stable_sort(hottest.begin(), hottest.end(),
                   [&](const LineCost* a, const LineCost* b) { return heat(a) > heat(b); });
  return hottest;
}

CodeProfile TotalsOf(const Counters& launch) {
  return ReadRows(launch, [](const InstructionValues&, uint64_t, const CodeCost&) {});
}

class CodeProfiler::Code : public Cubin {
 public:
  Code(std::string_view bytes, const std::set<std::string_view>& profiled)
      : Cubin(bytes), bytes_(bytes), profiled_(profiled) {}

  // One run of nvdisasm serves all of the cubin's profiled functions.
  const absl::StatusOr<Listing>& listing() {
    if (!listing_) {
      std::set<uint32_t> symbols;
      for (const std::string_view name : profiled_) {
        const Function* const function = Find(name);
        if (function == nullptr) continue;
        // It takes only the function that a section starts with.
        const Function* const first = FunctionAt({function->start.section, 0});
        symbols.insert((first != nullptr ? first : function)->symbol_index);
      }
      listing_ = Disassemble(bytes_, symbols);
    }
    return *listing_;
  }

 private:
  std::string_view bytes_;
  const std::set<std::string_view>& profiled_;
  std::optional<absl::StatusOr<Listing>> listing_;
};

// Joins the values of both methods with the code.
class CodeProfiler::Builder {
 public:
  Builder(CodeProfiler& profiler, const Counters& launch) : profiler_(profiler) {
    // One method may know a function's cubin where the other does not.
    for (const InstructionValues& values : launch.instructions) {
      Code* const code = profiler.CodeOf(values.cubin_id);
      if (code != nullptr && code->Find(values.function) != nullptr) {
        cubin_of_.try_emplace(values.function, values.cubin_id);
      }
    }
    profile_ = ReadRows(launch, [&](const InstructionValues& values, uint64_t offset,
                                    const CodeCost& cost) { At(values, offset).cost += cost; });
  }

  CodeProfile Finish(const std::string& kernel) && {
    // The kernel comes first, then what it calls.
    std::stable_partition(sections_.begin(), sections_.end(),
                          [&](const CodeSection& section) { return section.function == kernel; });
    for (CodeSection& section : sections_) {
      if (profiler_.disassembly_ == Disassembly::kIfAvailable) AddText(section);
      for (auto& [offset, instruction] : section.instructions) {
        instruction.offset = offset;
        instruction.cost.stalls.resize(profile_.stall_reasons.size());
        AddPlace(section, instruction);
        profile_.instructions.push_back(std::move(instruction));
      }
    }
    MarkLibraries(profile_.files);
    AddUpLines(profile_);
    if (profile_.lines.empty() && !sections_.empty()) {
      profile_.why_no_lines =
          cubin_of_.empty() ? kNoCode
                            : "The kernel was compiled without line tables. Add -lineinfo to nvcc "
                              "or NVRTC, which does not slow it, and record again.";
    }
    return std::move(profile_);
  }

 private:
  static constexpr auto kNoCode =
      "The trace lacks the kernel's code, or it is damaged. Record it again with --set full.";

  // Without code, each function counts as a section.
  struct CodeSection {
    Code* code = nullptr;
    uint32_t index = 0;
    std::string_view function{};
    std::map<uint64_t, Instruction> instructions{};
  };

  Instruction& At(const InstructionValues& values, uint64_t offset) {
    const auto cubin = cubin_of_.find(values.function);
    Code* code = profiler_.CodeOf(values.cubin_id);
    if (code == nullptr && cubin != cubin_of_.end()) code = profiler_.CodeOf(cubin->second);
    const Cubin::Function* const function = code != nullptr ? code->Find(values.function) : nullptr;
    const CodeAddress start = function != nullptr ? function->start : CodeAddress{};
    if (function == nullptr) code = nullptr;
    const auto [entry, is_new] = section_indices_.try_emplace(
        {code, start.section, code != nullptr ? std::string_view() : values.function},
        sections_.size());
    if (is_new) sections_.push_back({code, start.section});
    if (start.offset == 0) sections_[entry->second].function = values.function;
    return sections_[entry->second].instructions[start.offset + offset];
  }

  void AddText(CodeSection& section) {
    if (section.code == nullptr) {
      if (cubin_of_.empty()) profile_.why_no_text = kNoCode;
      return;
    }
    const absl::StatusOr<Listing>& listing = section.code->listing();
    if (!listing.ok()) {
      profile_.why_no_text = std::string(listing.status().message());
      return;
    }
    const auto texts = listing->find(section.code->SectionName(section.index));
    if (texts == listing->end()) return;
    for (const auto& [offset, text] : texts->second) {
      section.instructions[offset].text = text;
      section.instructions[offset].opcode = OpcodeOf(text);
    }
  }

  void AddPlace(const CodeSection& section, Instruction& instruction) {
    std::string_view symbol = section.function;
    if (section.code != nullptr) {
      const CodeAddress address{section.index, instruction.offset};
      if (const auto* function = section.code->FunctionAt(address)) symbol = function->symbol;
      instruction.operation = section.code->OperationAt(address);
      for (const LineTable::Row& row : section.code->LinesAt(address)) {
        instruction.lines.push_back({FileIndex(section.code->FileOf(row)), row.line});
      }
    }
    const auto [entry, is_new] = function_indices_.try_emplace(symbol, profile_.functions.size());
    if (is_new) profile_.functions.emplace_back(OwnSymbol(symbol));
    instruction.function = entry->second;
  }

  uint32_t FileIndex(const LineTable::File& file) {
    const auto [known, is_unseen] = seen_files_.try_emplace(&file);
    if (!is_unseen) return known->second;
    const std::string path = (std::filesystem::path(file.folder) / file.name).lexically_normal();
    const auto [entry, is_new] = file_indices_.try_emplace(path, profile_.files.size());
    if (is_new) {
      profile_.files.push_back({path, file.bytes, static_cast<int64_t>(file.modified_unix_s)});
    }
    return known->second = entry->second;
  }

  CodeProfiler& profiler_;
  CodeProfile profile_;
  std::map<std::string_view, uint64_t> cubin_of_;
  std::vector<CodeSection> sections_;
  std::map<std::tuple<const Code*, uint32_t, std::string_view>, size_t> section_indices_;
  std::map<std::string_view, uint32_t> function_indices_;
  std::map<const LineTable::File*, uint32_t> seen_files_;
  std::map<std::string, uint32_t> file_indices_;
};

CodeProfiler::CodeProfiler(const Trace& trace, Disassembly disassembly)
    : trace_(trace), disassembly_(disassembly) {
  for (const Counters& launch : trace.counters) {
    for (const InstructionValues& values : launch.instructions) {
      profiled_functions_[values.cubin_id].insert(values.function);
    }
  }
}

CodeProfiler::~CodeProfiler() = default;

CodeProfiler::Code* CodeProfiler::CodeOf(uint64_t cubin_id) {
  const auto bytes = trace_.cubins.find(cubin_id);
  if (bytes == trace_.cubins.end()) return nullptr;
  std::unique_ptr<Code>& code = cubins_[cubin_id];
  if (code == nullptr) code = std::make_unique<Code>(bytes->second, profiled_functions_[cubin_id]);
  return code.get();
}

CodeProfile CodeProfiler::ProfileOf(const Counters& launch) {
  return Builder(*this, launch).Finish(trace_.KernelName(launch.kernel));
}

std::optional<uint32_t> CodeProfiler::BarriersOf(const Counters& launch) {
  for (const InstructionValues& values : launch.instructions) {
    const Code* const code = CodeOf(values.cubin_id);
    if (code == nullptr || values.function != trace_.KernelName(launch.kernel)) continue;
    if (const auto* kernel = code->Find(values.function)) return code->BarriersOf(*kernel);
  }
  return std::nullopt;
}

}  // namespace klt::viewer
