#include <unistd.h>

#include <iostream>
#include <memory>

#include "viewer_cli/analysis/diagnosis/diagnosis.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/render/diagnosis_formats.h"

namespace klt::viewer {
namespace {

Outcome Run(const Reading& options) {
  const absl::StatusOr<diagnosis::Diagnosis> read = options.Diagnose();
  if (!read.ok()) return read.status();
  const diagnosis::Diagnosis& result = *read;
  if (options.is_table()) {
    DrawDiagnosis(result, Terminal::Of(STDOUT_FILENO), std::cout);
  } else if (options.format == "json") {
    WriteDiagnosisJson(result, std::cout);
  } else {
    WriteDiagnosisCsv(result, std::cout);
    for (const std::string& note : result.notes) Say(note);
  }
  return 0;
}

}  // namespace

Command DiagnoseCommand() {
  const auto options = std::make_shared<Reading>();
  return {.name = "diagnose",
          .usage = "FILE... [OPTIONS]",
          .summary = "Say where the time went, and what to fix first",
          .flags = options->FlagsWith({}),
          .examples = {"diagnose app.klt", "diagnose app.klt --nvtx step",
                       "diagnose job/ --format json"},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
