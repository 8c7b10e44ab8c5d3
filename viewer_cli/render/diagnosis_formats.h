#pragma once

#include <ostream>

#include "viewer_cli/analysis/diagnosis/diagnosis.h"
#include "viewer_cli/render/terminal.h"

namespace klt::viewer {

void DrawDiagnosis(const diagnosis::Diagnosis& diagnosis, const Terminal& terminal,
                   std::ostream& out);

// The findings and, after an empty line, the breakdown.
void WriteDiagnosisCsv(const diagnosis::Diagnosis& diagnosis, std::ostream& out);

void WriteDiagnosisJson(const diagnosis::Diagnosis& diagnosis, std::ostream& out);

}  // namespace klt::viewer
