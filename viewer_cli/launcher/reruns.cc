#include "viewer_cli/launcher/reruns.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <filesystem>

#include "common/base/text.h"
#include "common/options/record_options.h"
#include "common/run/clock.h"

namespace klt::viewer {
namespace {

namespace fs = std::filesystem;

// Each agent leaves an entry such as "10.passes".
uint64_t PassesAskedFor(const fs::path& folder) {
  uint64_t passes = 0;
  std::error_code ignored;
  for (const fs::path& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.extension() != ".passes") continue;
    passes = std::max(passes, ParseCount(entry.stem().string()).value_or(0));
  }
  return passes;
}

}  // namespace

absl::StatusOr<ProgramEnd> RunOnceForEachPass(const std::vector<std::string>& command,
                                              std::map<std::string, std::string> variables,
                                              const RunOutput& output,
                                              const OutputReportInbox& inbox,
                                              const RerunMessages& say) {
  // Beside the trace, since that is a place that the program's processes can write to.
  const fs::path folder =
      fs::absolute(output.path()).replace_filename(".kernelight-passes-" + Hex(output.run_id()));
  std::error_code error;
  if (!fs::create_directory(folder, error)) {
    return absl::PermissionDeniedError(absl::StrCat("cannot make ", folder.string(), ": ",
                                                    error.message(), ". Give -o another folder."));
  }
  const absl::Cleanup remove_folder = [&] { fs::remove_all(folder, error); };
  variables[kPassFolderVariable] = folder;
  // Input from a file can be given again; that from a pipe or a terminal cannot.
  const off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
  const auto run = [&](const std::string& name) {
    output.DiscardParts();
    inbox.Take();
    if (input_start >= 0) lseek(STDIN_FILENO, input_start, SEEK_SET);
    variables[kPassRunVariable] = name;
    variables[kRunStartVariable] = StampNow();
    return RunProgram(command, variables);
  };

  absl::StatusOr<ProgramEnd> end = run("0");
  const uint64_t passes = PassesAskedFor(folder);
  if (!end.ok() || passes == 0) return end;
  const int first_status = end->status;
  for (uint64_t done = 1; done <= passes && end.ok(); ++done) {
    if (end->was_interrupted || end->status != first_status) {
      say.warning(absl::StrCat(
          "run ", done, " of ", passes + 1,
          end->was_interrupted
              ? " was interrupted"
              : absl::StrCat(" ended with status ", end->status, ", the first with ", first_status),
          ". Its trace is kept, with the counters so far; the kernels that have them have no "
          "traced times."));
      break;
    }
    const bool is_last = done == passes;
    say.progress(
        absl::StrCat("run ", done + 1, " of ", passes + 1, is_last ? ", for true times" : ""));
    end = run(is_last ? "last" : std::to_string(done));
  }
  return end;
}

}  // namespace klt::viewer
