#include <memory>

#include "viewer_cli/commands/reading.h"
#include "viewer_cli/launcher/program.h"
#include "viewer_cli/machine/machine.h"

namespace klt::viewer {
namespace {

Outcome Run(const Output& output) {
  const absl::StatusOr<std::string> agent = FindAgent();
  std::vector<Finding> findings = {
      {"agent", agent.ok(), agent.ok() ? *agent : std::string(agent.status().message())}};
  // With the variable set, examining the driver would load that tool into this process.
  if (const absl::Status injection = CheckNoOtherInjection(); !injection.ok()) {
    findings.push_back({"other tools", false, std::string(injection.message())});
  } else {
    for (Finding& finding : ExamineMachine()) findings.push_back(std::move(finding));
  }
  Table table{.name = "checks",
              .columns = {{"Check", "check", "check"},
                          {"Result", "result", "result"},
                          {"Detail", "detail", "detail"}}};
  bool all_fine = true;
  for (const Finding& finding : findings) {
    table.rows.push_back({finding.subject, finding.is_fine ? "ok" : "problem", finding.detail});
    all_fine = all_fine && finding.is_fine;
  }
  const Outcome printed = output.Print({table});
  return printed.ok() && !all_fine ? kExitFailure : printed;
}

}  // namespace

Command DoctorCommand() {
  const auto output = std::make_shared<Output>();
  return {.name = "doctor",
          .usage = "[OPTIONS]",
          .summary = "Check whether this machine can record, and say what to fix if not",
          .flags = {output->FormatFlag()},
          .examples = {"doctor"},
          .run = [output] { return Run(*output); }};
}

}  // namespace klt::viewer
