#include "proto/record_options.h"

#include <utility>

#include "proto/failure.h"
#include "proto/text.h"

namespace klt {
namespace {

struct FlagWord {
  const RecordFlag* flag;
  std::optional<std::string> attached_value;  // From --flag=value or -xvalue.
};

[[noreturn]] void RejectUnknown(const std::string& spelling) {
  std::vector<std::string> names;
  for (const RecordFlag& flag : RecordFlags()) names.push_back("--" + std::string(flag.name));
  const std::string guess =
      spelling.starts_with("--") ? " Did you mean " + Nearest(spelling, names) + "?" : "";
  throw Failure(notice::kBadOptions, "unknown option " + spelling + "." + guess +
                                         " `kernelight record --help` lists the options.");
}

FlagWord Identify(const std::string& word) {
  const bool is_long = word.starts_with("--");
  const std::string spelling = word.substr(0, is_long ? word.find('=') : 2);
  std::optional<std::string> value;
  if (spelling.size() < word.size()) {
    value = word.substr(spelling.size() + (word[spelling.size()] == '=' ? 1 : 0));
  }
  for (const RecordFlag& flag : RecordFlags()) {
    if (is_long ? spelling.substr(2) == flag.name : spelling[1] == flag.letter) {
      return {&flag, std::move(value)};
    }
  }
  RejectUnknown(spelling);
}

bool IsBoolean(std::string_view word) { return word == "true" || word == "false"; }

// Takes the flag's value, advancing `next` if it is a word of its own.
std::string TakeValue(const FlagWord& word, const std::vector<std::string>& words, size_t& next) {
  const bool has_next = next < words.size() && words[next] != "--";
  if (!word.flag->value.empty()) {
    if (word.attached_value) return *word.attached_value;
    if (has_next) return words[next++];
    throw Failure(notice::kBadOptions, "it needs a value: " + std::string(word.flag->value) + ".");
  }
  if (word.attached_value) {
    if (IsBoolean(*word.attached_value)) return *word.attached_value;
    throw Failure(notice::kBadOptions, "'" + *word.attached_value + "' is neither true nor false.");
  }
  // Nsight Systems writes `-f true`. As the last word, `true` can only be the program.
  if (has_next && next + 1 < words.size() && IsBoolean(words[next])) return words[next++];
  return "true";
}

void RememberGiven(const RecordFlag& flag, const std::string& value, RecordOptions& options) {
  if (flag.name == "output" || flag.name == "force-overwrite" || flag.name == "host-name") return;
  const std::string spelling = "--" + std::string(flag.name);
  options.given.push_back(flag.value.empty() && value == "true" ? spelling
                                                                : spelling + "=" + value);
}

void ApplyImplications(CounterOptions& counters) {
  const bool selects_launches = !counters.kernel_filter.empty() || counters.launch_skip > 0 ||
                                counters.launch_count || counters.every_launch;
  if (selects_launches && !counters.enabled()) counters.set = "basic";
}

}  // namespace

RecordCommand ParseRecordCommand(const std::vector<std::string>& words) {
  RecordCommand command;
  size_t next = 0;
  while (next < words.size() && words[next].size() > 1 && words[next].starts_with('-')) {
    if (words[next++] == "--") break;
    const FlagWord word = Identify(words[next - 1]);
    try {
      const std::string value = TakeValue(word, words, next);
      word.flag->apply(command.options, value);
      RememberGiven(*word.flag, value, command.options);
    } catch (const Failure& failure) {
      throw Failure(failure.code(), "--" + std::string(word.flag->name) + ": " + failure.what());
    }
  }
  ApplyImplications(command.options.counters);
  command.program.assign(words.begin() + static_cast<ptrdiff_t>(next), words.end());
  return command;
}

RecordOptions ParseRecordOptions(std::string_view text) {
  std::optional<std::vector<std::string>> words = SplitWords(text);
  if (!words) {
    throw Failure(notice::kBadOptions, "a quote is not closed in: " + std::string(text));
  }
  words->emplace_back("--");
  RecordCommand command = ParseRecordCommand(*words);
  if (!command.program.empty()) {
    throw Failure(notice::kBadOptions,
                  "'" + command.program.front() +
                      "' is not an option. Put quotes around a value that has spaces.");
  }
  return std::move(command.options);
}

}  // namespace klt
