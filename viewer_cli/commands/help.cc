#include <absl/strings/str_replace.h>
#include <unistd.h>

#include <algorithm>

#include "viewer_cli/commands/command.h"
#include "viewer_cli/render/terminal.h"

namespace klt::viewer {
namespace {

constexpr size_t kWidestHelp = 100;

using Entries = std::vector<std::pair<std::string, std::string>>;

size_t HelpWidth() { return std::min(Terminal::Of(STDOUT_FILENO).width, kWidestHelp); }

void PrintEntries(const Entries& entries, std::ostream& out) {
  size_t indent = 0;
  for (const auto& [name, text] : entries) indent = std::max(indent, name.size() + 4);
  for (const auto& [name, text] : entries) {
    std::string lead = "  " + name;
    for (const std::string& line : Wrap(text, HelpWidth() - indent)) {
      out << PadRight(std::exchange(lead, ""), indent) << line << '\n';
    }
  }
}

}  // namespace

void PrintOverview(const std::vector<Command>& commands, std::ostream& out) {
  out << "Kernelight records a CUDA program's timeline and hardware counters.\n\n"
         "Usage: kernelight COMMAND [OPTIONS]\n\nCommands:\n";
  Entries entries;
  for (const Command& command : commands) entries.emplace_back(command.name, command.summary);
  PrintEntries(entries, out);
  out << "\nExamples:\n"
         "  kernelight record --set basic -o app.klt -- ./app\n"
         "  kernelight timeline app.klt\n"
         "  kernelight counters app.klt\n\n"
         "`kernelight COMMAND --help` gives a command's options.\n";
}

void PrintHelp(const Command& command, std::ostream& out) {
  for (const std::string& line : Wrap(command.summary + ".", HelpWidth())) out << line << '\n';
  out << "\nUsage: kernelight " << command.name << ' ' << command.usage << "\n\nOptions:\n";
  Entries entries;
  for (const Flag& flag : command.flags) {
    entries.emplace_back(absl::StrReplaceAll(flag.names, {{",", ", "}}) +
                             (flag.value.empty() ? "" : " ") + flag.value,
                         flag.help);
  }
  PrintEntries(entries, out);
  out << "\nExamples:\n";
  for (const std::string& example : command.examples) out << "  kernelight " << example << '\n';
}

}  // namespace klt::viewer
