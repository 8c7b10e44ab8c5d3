// A subcommand, described as data: main.cc parses by it and help.cc prints it.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <ostream>
#include <string>
#include <variant>
#include <vector>

namespace klt::viewer {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitGateFailed = 3;

struct Flag {
  std::string names{};  // "-k,--kernel-name", or one word in capitals for the positional arguments.
  std::string value{};  // What help calls the value; empty for a switch.
  std::string help{};
  std::variant<bool*, std::string*, std::vector<std::string>*> target{};
};

// The exit status, or an error to print. InvalidArgument is wrong usage.
using Outcome = absl::StatusOr<int>;

struct Command {
  std::string name{};
  std::string usage{};  // What follows the name.
  std::string summary{};
  std::vector<Flag> flags{};  // Their targets are kept alive by `run`.
  std::vector<std::string> examples{};
  std::function<Outcome()> run{};
};

Command RecordCommandHelp();
// `record` has a parser of its own, which it shares with the agent.
Outcome Record(const std::vector<std::string>& words);

Command CtlCommand();
Command TimelineCommand();
Command StatsCommand();
Command CountersCommand();
Command DetailsCommand();
Command SourceCommand();
Command RawCommand();
Command InfoCommand();
Command DumpCommand();
Command DiagnoseCommand();
Command SummarizeCommand();
Command DiffCommand();
Command OccupancyCommand();
Command CommentCommand();
Command ReportCommand();
Command ImportCommand();
Command ExportCommand();
Command MetricsCommand();
Command DoctorCommand();
Command BenchCommand();  // For the Python package, and in no list.

void PrintOverview(const std::vector<Command>& commands, std::ostream& out);
void PrintHelp(const Command& command, std::ostream& out);

}  // namespace klt::viewer
