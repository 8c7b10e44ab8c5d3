#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <iostream>
#include <new>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "proto/version.h"
#include "viewer_cli/commands/command.h"
#include "viewer_cli/commands/completion.h"
#include "viewer_cli/commands/progress_line.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/io/temporary_file.h"
#include "viewer_cli/launcher/signals.h"
#include "viewer_cli/symbols/long_symbols.h"

namespace klt::viewer {
namespace {

using Words = std::vector<std::string>;

bool IsHelp(const std::string& word) { return word == "--help" || word == "-h"; }

// In `record ./app --help` the flag is the program's.
bool AsksForHelp(const Command& command, const Words& words) {
  const auto end = std::find_if(words.begin(), words.end(), [&](const std::string& word) {
    return word == "--" || (!command.run && &word == &words.front() && !word.starts_with('-'));
  });
  return std::any_of(words.begin(), end, IsHelp);
}

// The others only print, and should end at once when nobody reads any more.
bool WritesFiles(const Command& command) {
  return command.name == "record" || command.name == "import" || command.name == "export" ||
         command.name == "report" || command.name == "comment" || command.name == "summarize";
}

// A file that we open would otherwise get a closed stream's number, and with it our messages. These
// take no writes, and a recorded program finds the stream closed.
void OccupyClosedStreams() {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
}

// The reader takes and frees buffers of some megabytes for each chunk. To give them back each time
// would cost a fifth of its time in page faults.
void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

// Abseil's tables do not survive an exception as they grow, so nothing is unwound.
[[noreturn]] void EndForLackOfMemory() {
  static std::atomic_flag is_ending;
  while (is_ending.test_and_set()) pause();
  RemovalAtSignal::RemoveAll();
  std::fputs(isatty(STDERR_FILENO) != 0 ? "\r" : "", stderr);  // Over the line of progress.
  std::fputs("kernelight: out of memory. Read a part of the trace with --time, --rank or --pid.\n",
             stderr);
  _exit(kExitFailure);
}

// As `head` does once it has its lines, or a terminal that is closed.
bool HasReaderLeft() {
  pollfd output{.fd = STDOUT_FILENO, .events = 0, .revents = 0};
  return poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP)) != 0;
}

// Nsight Systems' --force-* switches take their value as the next word too.
void AttachTruthValues(const Flag& flag, Words& words) {
  const std::vector<std::string_view> names = SplitList(flag.names, ",");
  if (!names.back().starts_with("--force-")) return;
  for (auto word = words.begin(); words.end() - word > 1 && *word != "--"; ++word) {
    if (std::find(names.begin(), names.end(), *word) == names.end()) continue;
    if (word[1] != "true" && word[1] != "false") continue;
    *word = std::string(names.back()) + "=" + word[1];
    words.erase(word + 1);
  }
}

absl::Status Parse(const Command& command, Words words) {
  CLI::App parser;
  for (const Flag& flag : command.flags) {
    if (bool* const* is_set = std::get_if<bool*>(&flag.target)) {
      parser.add_flag(flag.names, **is_set);
      AttachTruthValues(flag, words);
    } else if (std::string* const* value = std::get_if<std::string*>(&flag.target)) {
      parser.add_option(flag.names, **value);
    } else {
      // A repeatable option takes one word each time, so that a file may follow it.
      parser.add_option(flag.names, *std::get<Words*>(flag.target))
          ->allow_extra_args(!flag.names.starts_with('-'));
    }
  }
  try {
    std::reverse(words.begin(), words.end());  // As CLI11 wants them.
    parser.parse(words);
    return absl::OkStatus();
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(std::string(error.what()) + ". `kernelight " + command.name +
                                      " --help` lists the options.");
  }
}

Outcome Dispatch(Words words) {
  const std::vector<Command> commands = {
      RecordCommandHelp(), CtlCommand(),       TimelineCommand(),  StatsCommand(),
      DiagnoseCommand(),   CountersCommand(),  DetailsCommand(),   SourceCommand(),
      RawCommand(),        DiffCommand(),      OccupancyCommand(), InfoCommand(),
      DumpCommand(),       CommentCommand(),   ReportCommand(),    ImportCommand(),
      ExportCommand(),     SummarizeCommand(), MetricsCommand(),   DoctorCommand(),
      CompletionCommand()};
  if (!words.empty() && words[0] == kCompleteWord) {
    return Complete(commands, {words.begin() + 1, words.end()}, std::cout);
  }
  if (const Command bench = BenchCommand(); !words.empty() && words[0] == bench.name) {
    const absl::Status status = Parse(bench, {words.begin() + 1, words.end()});
    return status.ok() ? bench.run() : status;
  }
  if (!words.empty() && words[0] == "profile") words[0] = "record";  // As Nsight Systems calls it.
  if (words.size() == 2 && words[0] == "help") words = {words[1], "--help"};
  if (words.empty() || IsHelp(words[0]) || words[0] == "help") {
    PrintOverview(commands, words.empty() ? std::cerr : std::cout);
    return words.empty() ? kExitUsage : 0;
  }
  if (words[0] == "--version") {
    std::cout << kProducer << '\n';
    return 0;
  }
  const Words arguments(words.begin() + 1, words.end());
  Words names;
  for (const Command& command : commands) {
    names.push_back(command.name);
    if (command.name != words[0]) continue;
    if (AsksForHelp(command, arguments)) {
      PrintHelp(command, std::cout);
      return 0;
    }
    if (WritesFiles(command)) OutliveFailedWrites();
    if (!command.run) return Record(arguments);
    if (absl::Status status = Parse(command, arguments); !status.ok()) return status;
    std::set_new_handler(EndForLackOfMemory);
    const ProgressLine progress;
    return command.run();
  }
  return absl::InvalidArgumentError("there is no command '" + words[0] + "'. Did you mean " +
                                    Nearest(words[0], names) + "? `kernelight --help` lists them.");
}

}  // namespace
}  // namespace klt::viewer

int main(int argc, char** argv) {
  using klt::viewer::Say;
  klt::viewer::OccupyClosedStreams();
  klt::UseDemangler(klt::viewer::DemangleWithLibiberty);
  klt::viewer::KeepFreedMemory();
  std::ios::sync_with_stdio(false);
  try {
    const klt::viewer::Outcome outcome = klt::viewer::Dispatch({argv + 1, argv + argc});
    if (!outcome.ok()) {
      Say(std::string(outcome.status().message()));
      if (absl::IsInvalidArgument(outcome.status())) return klt::viewer::kExitUsage;
    } else if (!std::cout.flush() && !klt::viewer::HasReaderLeft()) {
      Say("cannot write the output. Check that its disk has room.");
      if (*outcome != 0) return *outcome;
    } else {
      return *outcome;
    }
  } catch (const std::bad_alloc&) {
    klt::viewer::EndForLackOfMemory();
  }
  return klt::viewer::kExitFailure;
}
