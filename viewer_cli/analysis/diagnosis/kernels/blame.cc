#include "viewer_cli/analysis/diagnosis/kernels/blame.h"

#include <algorithm>
#include <map>

namespace klt::viewer::diagnosis {

// The codes are those that cuobjdump shows for Turing to Blackwell. The three bits above them tell
// the kinds of operand.
Operation OperationOf(const Instruction& instruction) {
  switch (instruction.operation & 0x1FF) {
    case 0x180:  // LD
    case 0x181:  // LDG
      return Operation::kGlobalLoad;
    case 0x183:  // LDL
    case 0x187:  // STL
      return Operation::kLocalAccess;
    case 0x18A:  // ATOM
    case 0x18B:
    case 0x1A2:
    case 0x1A3:  // ATOMG
    case 0x1A8:
    case 0x1A9:
    case 0x18E:  // RED
    case 0x1A6:
      return Operation::kGlobalAtomic;
    case 0x18C:  // ATOMS
    case 0x18D:
      return Operation::kSharedAtomic;
    case 0x028:  // DMUL
    case 0x029:  // DADD
    case 0x02A:  // DSETP
    case 0x02B:  // DFMA
    case 0x110:  // F2F
      return Operation::kFp64;
    case 0x11D:  // BAR
      return Operation::kBarrier;
    default:
      return Operation::kOther;
  }
}

std::optional<BlamedLine> HeaviestLine(const CodeProfile& code, const Weight& weight) {
  struct Weights {
    double total = 0;
    double most = 0;
    uint64_t offset = 0;
  };
  std::map<CodeLine, Weights> lines;
  for (const Instruction& instruction : code.instructions) {
    const std::optional<CodeLine> line = code.ChargedLine(instruction);
    const double own = line ? weight(instruction) : 0;
    if (own <= 0) continue;
    Weights& weights = lines[*line];
    weights.total += own;
    if (own > weights.most) weights = {weights.total, own, instruction.offset};
  }
  if (lines.empty()) return std::nullopt;
  const auto& [line, weights] =
      *std::ranges::max_element(lines, {}, [](const auto& each) { return each.second.total; });
  return BlamedLine{line, weights.offset};
}

std::optional<BlamedLine> LineWithMost(const CodeProfile& code, Tally tally) {
  return HeaviestLine(
      code, [&](const Instruction& instruction) { return 1.0 * instruction.cost[tally]; });
}

std::optional<BlamedLine> LineWithMost(const CodeProfile& code, Operation operation) {
  const Tally tally =
      code.Has(Tally::kThreadInstructions) ? Tally::kThreadInstructions : Tally::kSamples;
  return HeaviestLine(code, [&](const Instruction& instruction) {
    return OperationOf(instruction) == operation ? 1.0 * instruction.cost[tally] : 0;
  });
}

std::optional<BlamedLine> LineWaitedFor(const CodeProfile& code, Operation cause,
                                        std::string_view stall) {
  std::map<const Instruction*, double> waits;
  const Instruction* last_cause = nullptr;
  for (const Instruction& instruction : code.instructions) {
    waits[last_cause != nullptr ? last_cause : &instruction] +=
        SamplesOf(code, instruction.cost, stall);
    if (OperationOf(instruction) != cause) continue;
    last_cause = code.ChargedLine(instruction) ? &instruction : nullptr;
  }
  return HeaviestLine(code, [&](const Instruction& instruction) { return waits[&instruction]; });
}

double SamplesOf(const CodeProfile& code, const CodeCost& cost, std::string_view stall) {
  const std::optional<size_t> index = code.StallIndex(stall);
  return index ? static_cast<double>(cost.stalls[*index]) : 0;
}

}  // namespace klt::viewer::diagnosis
