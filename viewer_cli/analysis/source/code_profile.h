// What a profiled launch did at each machine instruction, and on each source line.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

inline constexpr std::string_view kStallMetricPrefix = "smsp__pcsamp_warps_issue_stalled_";

enum class Tally : uint8_t {
  kSamples,  // Warps found there. One that waits for a load is found where its result is used.
  kNotIssuedSamples,
  kInstructions,  // One for each warp.
  kThreadInstructions,
  kEnabledThreadInstructions,  // Without threads whose predicate was false.
  kGlobalSectors,
  kIdealGlobalSectors,
  kExcessGlobalSectors,
  kLocalSectors,
  kSharedWavefronts,
  kIdealSharedWavefronts,
  kExcessSharedWavefronts,  // Bank conflicts.
  kGlobalTags,
  kDivergentBranches,
  kUniformBranches,
};
inline constexpr size_t kTallies = static_cast<size_t>(Tally::kUniformBranches) + 1;

// A tally that was not collected is 0 here: ask CodeProfile::Has.
struct CodeCost {
  std::array<uint64_t, kTallies> tallies{};
  std::vector<uint64_t> stalls{};  // Samples, for each of CodeProfile::stall_reasons.

  uint64_t operator[](Tally tally) const { return tallies[static_cast<size_t>(tally)]; }
  uint64_t& operator[](Tally tally) { return tallies[static_cast<size_t>(tally)]; }
  CodeCost& operator+=(const CodeCost& other);
};

struct CodeFile {
  std::string path{};
  // When it was compiled; 0 where the line tables do not say.
  uint64_t bytes = 0;
  int64_t modified_unix_s = 0;
  // Of the CUDA toolkit, the system or Triton. If the kernel has code of the user's, also of
  // CUTLASS or an installed Python package.
  bool is_library = false;
};

struct CodeLine {
  uint32_t file = 0;  // Into CodeProfile::files.
  uint32_t line = 0;  // From 1.

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a 0 in the generated comparison.
  std::strong_ordering operator<=>(const CodeLine&) const = default;
};

struct Instruction {
  uint32_t function = 0;  // Into CodeProfile::functions.
  uint64_t offset = 0;    // In its code section, which starts with the kernel.
  std::string text{};     // "@P0 LDG.E R2, desc[UR4][R2.64]"; empty unless it was disassembled.
  std::string opcode{};   // "LDG"; likewise.
  // The low 12 bits of its encoding, which need no disassembly; 0 if the code is not known.
  uint16_t operation = 0;
  // Its own line, and then the calls that it was inlined at, outwards. Empty if it is not known.
  std::vector<CodeLine> lines{};
  CodeCost cost{};
};

struct LineCost {
  CodeLine place{};
  // Each of `self` and `charged`, over all lines and with CodeProfile::without_line, adds up to the
  // kernel's total. `charged` moves inlined library code to the user's line that called it.
  CodeCost self{};
  CodeCost charged{};
  CodeCost inclusive{};  // With all code that was inlined at this line.
};

struct CodeProfile {
  std::vector<std::string> stall_reasons{};  // Such as "long_scoreboard"; "selected" is no stall.
  std::vector<std::string> functions{};      // Symbols.
  std::vector<CodeFile> files{};
  // By function and offset. With disassembly, also those that never ran.
  std::vector<Instruction> instructions{};
  std::vector<LineCost> lines{};  // By file and line.
  CodeCost total{};
  std::vector<uint64_t> not_issued_stalls{};  // The part of total.stalls in which none issued.
  CodeCost without_line{};
  std::array<bool, kTallies> is_collected{};
  uint32_t sample_period_cycles = 0;
  bool is_from_later_launch = false;  // Some values are of a launch that stood in.
  // The cause and the fix, as sentences. Empty if there are some.
  std::string why_no_lines{};
  std::string why_no_text{};

  bool Has(Tally tally) const { return is_collected[static_cast<size_t>(tally)]; }
  // The place in CodeCost::stalls.
  std::optional<size_t> StallIndex(std::string_view reason) const;
  // The line that `charged` gives the instruction to.
  std::optional<CodeLine> ChargedLine(const Instruction& instruction) const;
  // By charged samples, and then instructions. Without lines that have neither.
  std::vector<const LineCost*> HottestLines() const;
};

// Only what needs no cubin: the stall reasons, the total, and how they were got.
CodeProfile TotalsOf(const Counters& launch);

// Instructions' text comes from running nvdisasm, which takes up to seconds for a large cubin.
enum class Disassembly : uint8_t { kNone, kIfAvailable };

// Reads each cubin once. The trace must outlive it.
class CodeProfiler {
 public:
  explicit CodeProfiler(const Trace& trace, Disassembly disassembly = Disassembly::kNone);
  ~CodeProfiler();

  // Has no tally if the launch was recorded without values by instruction.
  CodeProfile ProfileOf(const Counters& launch);
  // The named barriers that the kernel uses, if its code is in the trace.
  std::optional<uint32_t> BarriersOf(const Counters& launch);

 private:
  class Code;
  class Builder;

  Code* CodeOf(uint64_t cubin_id);

  const Trace& trace_;
  Disassembly disassembly_;
  std::map<uint64_t, std::set<std::string_view>> profiled_functions_;  // By cubin.
  std::map<uint64_t, std::unique_ptr<Code>> cubins_;
};

}  // namespace klt::viewer
