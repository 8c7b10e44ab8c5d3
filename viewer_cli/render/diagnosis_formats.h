#pragma once

#include <array>
#include <ostream>
#include <string>

#include "viewer_cli/analysis/diagnosis/diagnosis.h"
#include "viewer_cli/render/terminal.h"

namespace klt::viewer {

inline constexpr auto kGroupTitles = std::to_array({"GPU busy", "GPU idle", "Once a run"});
inline constexpr const char* kNoFindings =
    "None: no rule would save both a tenth of the working time and 1 ms, or a sixth of a kernel "
    "that matters.";

using Shares = std::array<int64_t, diagnosis::kParts.size()>;

// Whole shares of `total` that add up to it: the largest remainders are rounded up.
Shares Apportion(const diagnosis::Breakdown& breakdown, int64_t total, bool working_only);

std::string Factor(double speedup);  // "2.10×".
std::string SavingText(const diagnosis::Finding& finding, const diagnosis::Breakdown& breakdown);

void DrawDiagnosis(const diagnosis::Diagnosis& diagnosis, const Terminal& terminal,
                   std::ostream& out);

// The findings and, after an empty line, the breakdown.
void WriteDiagnosisCsv(const diagnosis::Diagnosis& diagnosis, std::ostream& out);

void WriteDiagnosisJson(const diagnosis::Diagnosis& diagnosis, std::ostream& out);

}  // namespace klt::viewer
