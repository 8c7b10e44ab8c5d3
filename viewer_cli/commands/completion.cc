#include "viewer_cli/commands/completion.h"

#include <algorithm>
#include <iostream>
#include <memory>
#include <optional>

#include "common/base/text.h"
#include "common/options/metric_sets.h"
#include "viewer_cli/analysis/stats/reports.h"

namespace klt::viewer {
namespace {

constexpr int kOfferCandidates = 0;
constexpr int kOfferFiles = 1;
constexpr int kOfferPrograms = 2;

constexpr std::string_view kBash = R"script(# Completion of kernelight for bash.
_kernelight() {
  local lines
  COMPREPLY=()
  lines=$("${1/#\~/$HOME}" __complete "${COMP_WORDS[@]:1:COMP_CWORD-1}" "$2" 2>/dev/null)
  case $? in
    0) [[ -z $lines ]] || mapfile -t COMPREPLY < <(cut -f1 <<<"$lines") ;;
    2) [[ $2 == */* ]] || mapfile -t COMPREPLY < <(compgen -c -- "$2") ;&
    *) compopt -o default 2>/dev/null ;;
  esac
}
complete -F _kernelight kernelight
)script";

constexpr std::string_view kZsh = R"script(#compdef kernelight
_kernelight() {
  local lines
  local -a candidates
  lines=$(${~words[1]} __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)
  case $? in
    0) candidates=(${(f)${${lines//:/\\:}//$'\t'/:}})
       _describe kernelight candidates ;;
    2) _command_names -e ;;
    *) compset -P '--*='
       _files ;;
  esac
}
if [[ $funcstack[1] == _kernelight ]]; then _kernelight; else compdef _kernelight kernelight; fi
)script";

constexpr std::string_view kFish = R"script(# Completion of kernelight for fish.
function __kernelight_complete
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l typed (commandline --cut-at-cursor --current-token)
    set -l program (string replace --regex '^~' ~ $words[1])
    $program __complete $words[2..] "$typed" 2>/dev/null
    switch $status
        case 1
            __fish_complete_path "$typed"
        case 2
            complete --do-complete "$typed"
    end
end
complete --command kernelight --no-files --arguments '(__kernelight_complete)'
)script";

using Words = std::vector<std::string>;
// With their descriptions.
using Candidates = std::vector<std::pair<std::string_view, std::string_view>>;

Candidates Undescribed(const std::vector<std::string_view>& words) {
  Candidates candidates;
  for (const std::string_view word : words) candidates.emplace_back(word, "");
  return candidates;
}

const Flag* FindFlag(const Command& command, std::string_view name) {
  for (const Flag& flag : command.flags) {
    const std::vector<std::string_view> names = SplitList(flag.names, ",");
    if (name.starts_with('-') && std::count(names.begin(), names.end(), name) > 0) return &flag;
  }
  return nullptr;
}

// Nothing for a flag that may take a file.
std::optional<Candidates> ValuesOf(const Flag& flag) {
  Candidates values;
  if (flag.names == "--set") {
    for (const MetricSet& set : MetricSets()) values.emplace_back(set.name, set.summary);
  } else if (flag.names.ends_with("--report")) {
    for (const Report& report : Reports()) values.emplace_back(report.name, report.title);
  } else if (flag.value == "FORMAT") {
    for (const std::string_view word : SplitList(flag.help, " ,;")) {
      for (const std::string_view format : {"table", "csv", "json", "markdown"}) {
        if (word == format) values.emplace_back(format, "");
      }
    }
  } else if (flag.value.front() >= 'a') {
    values = Undescribed(SplitList(flag.value, "|"));  // Help spells choices in lower case.
  } else if (flag.value != "N" && flag.value != "TIME") {
    return std::nullopt;
  }
  return values;
}

// `kept` is the start of the typed word, which the candidates continue.
int Offer(const Candidates& candidates, std::string_view typed, std::ostream& out,
          size_t kept = 0) {
  for (const auto& [word, description] : candidates) {
    if (!word.starts_with(typed.substr(kept))) continue;
    out << typed.substr(0, kept) << word << (description.empty() ? "" : "\t")
        << description.substr(0, description.find(". ")) << '\n';
  }
  return kOfferCandidates;
}

int OfferValues(const Flag& flag, std::string_view typed, std::ostream& out) {
  const std::optional<Candidates> values = ValuesOf(flag);
  return values ? Offer(*values, typed, out, typed.find_last_of("=,") + 1) : kOfferFiles;
}

int CompleteArgument(const Command& command, const Words& before, const std::string& typed,
                     std::ostream& out) {
  const bool runs_program = !command.run;
  const Flag* wants_value = nullptr;
  bool has_options = true;
  for (const std::string& word : before) {
    if (word == "=") continue;  // Bash makes three words of --flag=value.
    if (std::exchange(wants_value, nullptr) != nullptr) continue;
    if (runs_program && (!has_options || !word.starts_with('-'))) return kOfferFiles;
    has_options = has_options && word != "--";
    const Flag* flag = FindFlag(command, word);
    if (flag != nullptr && !flag->value.empty()) wants_value = flag;
  }
  if (wants_value != nullptr) return OfferValues(*wants_value, typed, out);
  if (!has_options || !typed.starts_with('-')) {
    if (runs_program) return kOfferPrograms;
    if (command.name != "completion") return kOfferFiles;
    return Offer(Undescribed(SplitList(command.usage, "|")), typed, out);
  }
  if (const size_t equals = typed.find('='); equals != std::string::npos) {
    const Flag* flag = FindFlag(command, std::string_view(typed).substr(0, equals));
    return flag != nullptr && !flag->value.empty() ? OfferValues(*flag, typed, out) : kOfferFiles;
  }
  Candidates flags = {{"--help", "List the options"}};
  for (const Flag& flag : command.flags) {
    for (const std::string_view name : SplitList(flag.names, ",")) {
      flags.emplace_back(name, flag.help);
    }
  }
  return Offer(flags, typed, out);
}

Outcome PrintScript(const std::string& shell) {
  const std::string_view script = shell == "bash"   ? kBash
                                  : shell == "zsh"  ? kZsh
                                  : shell == "fish" ? kFish
                                                    : "";
  if (script.empty()) return absl::InvalidArgumentError("name the shell: bash, zsh or fish.");
  std::cout << script;
  return 0;
}

}  // namespace

int Complete(const std::vector<Command>& commands, Words words, std::ostream& out) {
  if (words.empty()) return kOfferCandidates;
  const std::string typed = std::move(words.back());
  words.pop_back();
  if (words.empty() && typed.starts_with('-')) {
    return Offer({{"--help", "List the commands"}, {"--version", "Print the version"}}, typed, out);
  }
  Candidates names;
  for (const Command& command : commands) {
    names.emplace_back(command.name, command.summary);
    if (!words.empty() && words.front() == command.name) {
      return CompleteArgument(command, {words.begin() + 1, words.end()}, typed, out);
    }
  }
  return words.empty() || words == Words{"help"} ? Offer(names, typed, out) : kOfferFiles;
}

Command CompletionCommand() {
  const auto shell = std::make_shared<std::string>();
  return {.name = "completion",
          .usage = "bash|zsh|fish",
          .summary = "Print the script that completes these commands in a shell",
          .flags = {{"SHELL", "", "bash, zsh or fish", shell.get()}},
          .examples = {"completion bash >> ~/.bashrc", "completion fish | source"},
          .run = [shell] { return PrintScript(*shell); }};
}

}  // namespace klt::viewer
