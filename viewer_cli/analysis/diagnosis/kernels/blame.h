// Which source line a fault is put down to.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "viewer_cli/analysis/source/code_profile.h"

namespace klt::viewer::diagnosis {

enum class Operation : uint8_t {
  kOther,
  kGlobalLoad,
  kLocalAccess,
  kGlobalAtomic,
  kSharedAtomic,
  kFp64,  // Arithmetic on doubles, and conversions between floating-point widths.
  kBarrier,
};

Operation OperationOf(const Instruction& instruction);

using Weight = std::function<double(const Instruction&)>;

struct BlamedLine : CodeLine {
  uint64_t offset = 0;  // Of its instruction with the most weight.
};

// Each gives nothing if the code has no lines, or none has any weight.
std::optional<BlamedLine> HeaviestLine(const CodeProfile& code, const Weight& weight);
std::optional<BlamedLine> LineWithMost(const CodeProfile& code, Tally tally);
std::optional<BlamedLine> LineWithMost(const CodeProfile& code, Operation operation);

// A warp is sampled at the instruction that cannot issue. This charges its wait to the last `cause`
// that ran before that.
std::optional<BlamedLine> LineWaitedFor(const CodeProfile& code, Operation cause,
                                        std::string_view stall);

// Samples of one stall reason.
double SamplesOf(const CodeProfile& code, const CodeCost& cost, std::string_view stall);

}  // namespace klt::viewer::diagnosis
