#pragma once

#include <array>
#include <ostream>
#include <string>

#include "viewer_cli/analysis/diagnosis/diagnosis.h"
#include "viewer_cli/render/terminal.h"

namespace klt::viewer {

inline constexpr auto kGroupTitles =
    std::to_array({"GPU busy", "GPU idle", "Once a run", "Left out"});
inline constexpr const char* kNoFindings =
    "None: no fix that the rules know would save enough time to matter.";

using Shares = std::array<int64_t, diagnosis::kParts.size()>;

// Whole shares of `total` that add up to it: the largest remainders are rounded up.
Shares Apportion(const diagnosis::Breakdown& breakdown, int64_t total, bool working_only);

// Whether a part with so many tenths of a percent gets a row.
bool IsListed(const diagnosis::PartInfo& info, const diagnosis::Breakdown& breakdown,
              int64_t tenths);

std::string Factor(double speedup);  // "2.10×".
// "3.20 ms a step" in a loop, and otherwise the whole time.
std::string SavedText(int64_t saved_ns, const diagnosis::Diagnosis& diagnosis);
std::string SavingText(const diagnosis::Finding& finding, const diagnosis::Diagnosis& diagnosis);

void DrawDiagnosis(const diagnosis::Diagnosis& diagnosis, const Terminal& terminal,
                   std::ostream& out);

// The findings and, after an empty line, the breakdown.
void WriteDiagnosisCsv(const diagnosis::Diagnosis& diagnosis, std::ostream& out);

void WriteDiagnosisJson(const diagnosis::Diagnosis& diagnosis, std::ostream& out);

}  // namespace klt::viewer
