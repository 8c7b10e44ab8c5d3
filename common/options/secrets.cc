#include "common/options/secrets.h"

#include <algorithm>
#include <span>

#include "common/base/text.h"
#include "common/options/flag_values.h"
#include "common/options/secret_signs.h"

namespace klt {
namespace {

using std::string_view;

constexpr string_view kMask = "***";
constexpr string_view kSpaces = " \t\r\n";
constexpr string_view kQuotes = "\"'";
constexpr string_view kEndsOfShellWord = ";&|)}";
constexpr string_view kDigits = "0123456789";
constexpr string_view kCapitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
// A user's name or a word of prose is shorter, and a generated key longer.
constexpr size_t kShortestKey = 20;
// A model's name is cut into shorter pieces than this, and a UUID ends with one this long.
constexpr size_t kShortestPieceOfKey = 12;
// How many words may stand between a name and a generated key that belongs to it.
constexpr size_t kMostWordsBeforeKey = 8;
// Bounds each look ahead, so that the time is linear in the text.
constexpr size_t kLongestName = 256;
constexpr size_t kLongestLogin = 4096;
constexpr size_t kMostArgumentsBeforePassword = 32;

struct Span {
  size_t start = 0;
  size_t end = 0;
};

bool IsIn(string_view set, char c) { return set.find(c) != set.npos; }
bool HasOnly(string_view set, string_view text) { return text.find_first_not_of(set) == text.npos; }
bool IsOfName(char c) { return IsAlphanumeric(c) || IsIn("_-.", c); }

bool IsName(string_view word) {
  return word.size() <= kLongestName && std::ranges::all_of(word, IsOfName);
}

bool IsAnyOf(string_view text, std::initializer_list<string_view> lower_case_words) {
  return std::any_of(lower_case_words.begin(), lower_case_words.end(), [&](string_view word) {
    return std::equal(text.begin(), text.end(), word.begin(), word.end(),
                      [](char a, char b) { return (a | 0x20) == (b | 0x20); });
  });
}

bool IsFlag(string_view word) {
  return word.starts_with("--") || (word.starts_with('-') && word.size() <= 2);
}

// $NAME or ${NAME}, which a shell has yet to replace.
bool IsVariable(string_view word) {
  if (word.starts_with("${") && word.ends_with('}')) {
    return HasOnly(kCapitals, word.substr(2, word.size() - 3));
  }
  return word.starts_with('$') && HasOnly(kCapitals, word.substr(1));
}

bool IsHarmless(string_view name, string_view value, Secrecy secrecy) {
  const bool is_count = value.size() <= 4 && HasOnly(kDigits, value);
  return value.empty() || IsVariable(value) || IsAnyOf(value, {"true", "false", "none", "null"}) ||
         (secrecy == Secrecy::kLikely && (is_count || IsNameOfData(name, value)));
}

// A program's name that comes after a flag may be that flag's value, as in `--name mysql -p 80:80`.
bool IsPassword(string_view value, bool program_follows_flag) {
  return !IsVariable(value) && !(program_follows_flag && HasOnly("0123456789.:", value));
}

// -u, also at the end of curl's switches as in -sSu, and the like. The login may be joined to it.
size_t LengthOfUserFlag(string_view word) {
  if (word == "--user" || word == "--proxy-user") return word.size();
  const size_t last = word.find_first_not_of("sSLfkv", 1);
  return word.starts_with('-') && last != word.npos && IsIn("uU", word[last]) ? last + 1 : 0;
}

bool IsUserFlag(string_view word) { return !word.empty() && LengthOfUserFlag(word) == word.size(); }

// Unlike the name of a host, a file or a model.
bool LooksGenerated(string_view word) {
  const auto is_of_key = [](char c) { return IsAlphanumeric(c) || IsIn("_-+/=", c); };
  return word.size() >= kShortestKey && !word.starts_with('/') && !IsFlag(word) &&
         word.find_first_of(kDigits) != word.npos && std::ranges::all_of(word, is_of_key) &&
         word.find('=') >= word.size() - 2 &&
         !std::ranges::search_n(word, kShortestPieceOfKey, true, {}, IsAlphanumeric).empty();
}

// A flag ends the values of another flag, but a command has flags of its own before its key.
bool EndsValuesOf(string_view name, string_view word) { return name != "login" && IsFlag(word); }

enum class Kind {
  kScript,
  kArgument,  // The shell has taken the quotes off a value with spaces.
  kVariable,  // An argument that is one NAME=VALUE.
};

Kind KindOfArgumentAfter(string_view previous) {
  if (IsAnyOf(previous, {"-c", "-lc", "-ec"})) return Kind::kScript;
  return IsAnyOf(previous, {"-e", "--env", "env"}) ? Kind::kVariable : Kind::kArgument;
}

// Finds the secrets of one argument, or of any other text.
class Scanner {
 public:
  Scanner(string_view text, Kind kind) : text_(text), kind_(kind) {}

  // `earlier` are the arguments before this one.
  void TakeAsValueAfter(std::span<const std::string> earlier) {
    const Span whole{0, text_.size()};
    if (!earlier.empty() && IsName(earlier.back())) AddIfSecretAfter(earlier.back(), whole);
    AddIfPasswordOfProgram(earlier);
    if (!LooksGenerated(text_)) return;
    earlier = earlier.last(std::min(earlier.size(), kMostWordsBeforeKey + 1));
    for (; !earlier.empty(); earlier = earlier.subspan(1)) {
      const string_view name = earlier.front();
      const auto ends_values = [&](string_view word) { return EndsValuesOf(name, word); };
      if (IsName(name) && TakesKeys(name) &&
          std::ranges::none_of(earlier.subspan(1), ends_values)) {
        return Add(whole);
      }
    }
  }

  std::string Masked() {
    for (size_t at = 0; at < text_.size(); ++at) {
      if (!secrets_.empty() && at >= secrets_.back().start) at = std::max(at, secrets_.back().end);
      if (at == text_.size()) break;
      const char previous = at > 0 ? text_[at - 1] : ' ';
      if (!IsAlphanumeric(previous)) Add({at, at + LengthOfCredential(text_.substr(at))});
      if (!IsOfName(previous) && IsOfName(text_[at])) ScanName(at);
      if (text_.substr(at).starts_with("://")) {
        ScanLogin(at + 3);
        ScanWebhook(at + 3);
      } else if (text_[at] == ':') {
        ScanLoginWithoutScheme(at);
      }
    }
    std::sort(secrets_.begin(), secrets_.end(), [](Span a, Span b) { return a.start < b.start; });
    std::string masked;
    size_t done = 0;
    for (const Span secret : secrets_) {
      if (secret.start >= done) masked.append(Of({done, secret.start})).append(kMask);
      done = std::max(done, secret.end);
    }
    return masked.append(text_.substr(done));
  }

 private:
  char At(size_t at) const { return at < text_.size() ? text_[at] : '\0'; }
  string_view Of(Span span) const { return text_.substr(span.start, span.end - span.start); }
  size_t Skip(string_view set, size_t at) const {
    return std::min(text_.find_first_not_of(set, at), text_.size());
  }
  size_t EndOfName(size_t at) const {
    const size_t limit = at + kLongestName;
    while (at < limit && IsOfName(At(at))) ++at;
    return at;
  }
  void Add(Span span) {
    if (span.start < span.end) secrets_.push_back(span);
  }

  // Where the value starts that only space, or the comma of a list, parts from the word before.
  size_t StartOfNextWord(size_t end) const {
    const size_t after_quote = Skip("\"'\\]", end);
    const size_t sign = Skip(" \t", after_quote);
    const size_t next = Skip(" \t\r\n\\", sign + (At(sign) == ',' && after_quote > end ? 1 : 0));
    if (next == after_quote) return text_.npos;
    return next - (IsIn(kQuotes, At(next)) && text_[next - 1] == '\\' ? 1 : 0);
  }

  // The rest of the word that `flag` starts.
  Span ValueJoinedTo(Span flag) const {
    const size_t start = flag.end + (At(flag.end) == '=' ? 1 : 0);
    const bool is_whole_argument = flag.start == 0 && kind_ != Kind::kScript && At(start) != ' ';
    return is_whole_argument ? Span{start, text_.size()} : ValueAt(start, kEndsOfShellWord);
  }

  // NAME=VALUE, "NAME": VALUE, --NAME VALUE, and ["--NAME", "VALUE"].
  void ScanName(size_t start) {
    const size_t end = EndOfName(start);
    const string_view name = Of({start, end});
    if (HasPasswordFlag(name)) ScanCommand({start, end});
    // Not the value of another flag that starts alike, such as -upstream=HOST:PORT.
    if (const size_t flag = LengthOfUserFlag(name);
        flag > 0 && (At(end) != '=' || IsUserFlag(name))) {
      AddPasswordOf(ValueJoinedTo({start, start + flag}));
    }
    const size_t sign = Skip(" \t", Skip("\"'\\]", end));
    if (!IsIn("=:", At(sign))) {
      const size_t value = StartOfNextWord(end);
      if (value != text_.npos && TakesSecret(name)) {
        AddIfSecretAfter(name, ValueAt(value, kEndsOfShellWord));
        if (TakesKeys(name)) AddKeysAfter(name, value);
      }
      return;
    }
    if (At(sign + 1) == At(sign) || text_.substr(sign).starts_with("://")) return;
    // In ODBC's list, PWD is no folder.
    const bool is_of_odbc = name == "PWD" && Of({0, start}).ends_with(';');
    const Secrecy secrecy = is_of_odbc ? Secrecy::kCertain : SecrecyOfName(name);
    if (secrecy == Secrecy::kNone) return;
    const Span value = WithoutScheme(ValueAssignedTo({start, end}, sign));
    if (!IsHarmless(name, Of(value), secrecy)) Add(value);
  }

  Span ValueAssignedTo(Span name, size_t sign) const {
    const bool is_field = At(sign) == ':' || sign > name.end;
    const size_t start = is_field ? Skip(" \t", sign + 1) : sign + 1;
    if (IsIn("\"'\\", At(name.end))) return ValueAt(start, ",}]");
    if (name.start > 0 && IsIn("?&", text_[name.start - 1])) return ValueAt(start, "&#");
    if (is_field && IsAnyOf(Of(name), {"cookie"})) return RestOfHeader(start);
    // Hydra puts + before a name. NAME=VALUE with more words after it is a command for a shell.
    const bool is_whole_argument = kind_ != Kind::kScript && !is_field &&
                                   HasOnly("+", Of({0, name.start})) &&
                                   (kind_ == Kind::kVariable || !HasOnly(kCapitals, Of(name)) ||
                                    text_.find_first_of(kSpaces) == text_.npos);
    return is_whole_argument ? Span{start, EndOfListItem(start)} : ValueAt(start, kEndsOfShellWord);
  }

  // Of a header's value, such as "Bearer X".
  Span WithoutScheme(Span value) const {
    const size_t space = std::min(EndOfName(value.start), value.end);
    if (At(space) != ' ' || !IsAnyOf(Of({value.start, space}), {"bearer", "basic", "token"})) {
      return value;
    }
    return space < value.end ? Span{space + 1, value.end} : ValueAt(space + 1, kEndsOfShellWord);
  }

  static bool TakesSecret(string_view name) {
    if (IsUserFlag(name) || IsAnyOf(name, {"bearer", "login"})) return true;
    const Secrecy least = name.starts_with('-') ? Secrecy::kLikely : Secrecy::kCertain;
    return SecrecyOfName(name) >= least;
  }

  static bool TakesKeys(string_view name) { return TakesSecret(name) && !IsUserFlag(name); }

  // Among the next words of a script, as in `--api-key A B` and `login --relogin A`.
  void AddKeysAfter(string_view name, size_t at) {
    for (size_t i = 0; i <= kMostWordsBeforeKey; ++i) {
      const size_t start = Skip(" \t\"'", at);
      const string_view rest = text_.substr(start, kLongestName);
      const string_view word = rest.substr(0, rest.find_first_of(" \t\r\n\"';&|)}"));
      if (word.empty() || EndsValuesOf(name, word)) return;
      at = start + word.size();
      if (LooksGenerated(word)) Add({start, at});
    }
  }

  // For a name and a value with only space between them.
  void AddIfSecretAfter(string_view name, Span value) {
    const string_view word = Of(value);
    if (!TakesSecret(name) || IsFlag(word)) return;
    if (IsUserFlag(name)) return AddPasswordOf(value);
    // After a switch or a plain word, such as `login`, another argument is likelier than a key.
    const bool names_it = (name.starts_with('-') && !IsNameOfSwitch(name)) || name == "Bearer";
    if (names_it ? !IsHarmless(name, word, SecrecyOfName(name)) : LooksGenerated(word)) Add(value);
  }

  // For an argument that is the value of a program's flag, or has both.
  void AddIfPasswordOfProgram(std::span<const std::string> earlier) {
    earlier = earlier.last(std::min(earlier.size(), kMostArgumentsBeforePassword));
    std::vector<string_view> words(earlier.begin(), earlier.end());
    words.push_back(text_);
    for (size_t i = 0; i < earlier.size(); ++i) {
      const std::span arguments = std::span(words).subspan(i + 1);
      const auto flag = FindPasswordFlag(words[i].substr(words[i].rfind('/') + 1), arguments);
      if (!flag) continue;
      const size_t words_left = arguments.size() - *flag;
      Span value{};
      if (words_left == 1) value = {At(2) == '=' ? 3U : 2U, text_.size()};
      if (words_left == 2 && arguments[*flag].size() == 2 && !IsFlag(text_))
        value.end = text_.size();
      if (IsPassword(Of(value), i > 0 && IsFlag(words[i - 1]))) Add(value);
    }
  }

  // The same in a script, for the command that `program` starts.
  void ScanCommand(Span program) {
    const Scanner near(text_.substr(0, program.end + kLongestLogin), Kind::kScript);
    std::vector<string_view> arguments;
    for (size_t end = program.end; arguments.size() < kMostArgumentsBeforePassword;) {
      const size_t start = near.StartOfNextWord(end);
      if (start >= near.text_.size() || IsIn(kEndsOfShellWord, At(start))) break;
      const string_view gap = Of({end, start});
      if (gap.find('\n') != gap.npos && gap.find_first_of("\\,") == gap.npos) break;
      const Span word = near.ValueAt(start, kEndsOfShellWord);
      arguments.push_back(Of(word));
      end = word.end;
    }
    const std::optional<size_t> flag = FindPasswordFlag(Of(program), arguments);
    if (!flag) return;
    const size_t start = arguments[*flag].data() - text_.data();
    const bool is_joined = arguments[*flag].size() > 2;
    const bool is_quoted = is_joined && IsIn(kQuotes, text_[start - 1]);
    const size_t next = StartOfNextWord(start + 2);
    const Span value = is_quoted            ? Span{start + 2, start + arguments[*flag].size()}
                       : next == text_.npos ? ValueJoinedTo({start, start + 2})
                                            : ValueAt(next, kEndsOfShellWord);
    const string_view before = Trim(Of({0, program.start}));
    const bool follows_flag = IsFlag(before.substr(before.find_last_of(kSpaces) + 1));
    if ((is_joined || !IsFlag(Of(value))) && IsPassword(Of(value), follows_flag)) Add(value);
  }

  // USER:PASSWORD, but not docker's UID:GID.
  void AddPasswordOf(Span login) {
    const size_t colon = Of(login).find(':');
    if (colon == text_.npos || HasOnly("0123456789:", Of(login))) return;
    if (!Of(login).substr(colon).starts_with("://")) Add({login.start + colon + 1, login.end});
  }

  // What stands before the @ of a URL.
  void ScanLogin(size_t start) {
    string_view url = text_.substr(start, kLongestLogin);
    url = url.substr(0, url.find_first_of(" \t\r\n\"'"));
    url = url.substr(0, std::min(url.find("://"), url.find("@sha256:")));
    const string_view authority = url.substr(0, url.find_first_of("/?#"));
    const size_t colon = authority.find(':');
    size_t at = authority.rfind('@');
    // Unless it is a port, the text after the colon is a password that was not escaped.
    if (at == url.npos && colon != url.npos && !authority.starts_with('[') &&
        !HasOnly(kDigits, authority.substr(colon + 1))) {
      at = url.find('@');
    }
    if (at == url.npos) return;
    if (std::min(colon, at) >= kShortestKey) Add({start, start + std::min(colon, at)});
    if (colon < at) Add({start + colon + 1, start + at});
  }

  // USER:PASSWORD@HOST, but not a name with a tag and a revision, such as org/model:tag@dev.
  void ScanLoginWithoutScheme(size_t colon) {
    size_t user = colon;
    while (user > 0 && IsOfName(text_[user - 1])) --user;
    const string_view before = Of({0, user});
    if (before.ends_with("://") || before.ends_with(':') || IsIn(":/", At(colon + 1)) ||
        Of({user, colon}) == "mailto") {
      return;
    }
    const size_t start = colon + 1;
    size_t end = start;
    while (end < std::min(text_.size(), start + kLongestLogin) && !IsIn(" \t\r\n\"'", text_[end]) &&
           !EndsListItem(end)) {
      ++end;
    }
    const string_view rest = Of({start, end});
    const size_t slash = before.ends_with('/') || before.ends_with('@') ? 0 : rest.find('/');
    for (size_t at = rest.rfind('@'); at != rest.npos && at > 0; at = rest.rfind('@', at - 1)) {
      const HostSign least = slash < at ? HostSign::kCertain : HostSign::kLikely;
      if (SignOfHost(rest.substr(at + 1)) >= least) return Add({start, start + at});
    }
  }

  // Whoever has the path of such a URL can post to the channel.
  void ScanWebhook(size_t start) {
    for (const string_view prefix : {"hooks.slack.com/services/", "discord.com/api/webhooks/"}) {
      if (text_.substr(start).starts_with(prefix)) Add(ValueAt(start + prefix.size(), ";&|)},?"));
    }
  }

  // A list such as model=gpt2,token=X,batch=4 goes on after the value.
  bool EndsListItem(size_t at) const {
    return At(at) == ',' && EndOfName(at + 1) > at + 1 && At(EndOfName(at + 1)) == '=';
  }

  size_t EndOfListItem(size_t at) const {
    while (at < text_.size() && !EndsListItem(at)) ++at;
    return at;
  }

  Span RestOfHeader(size_t start) const {
    return {start, std::min(text_.find_first_of("\"'\n", start), text_.size())};
  }

  // `quote` may be escaped, as inside a string that holds JSON.
  size_t EndOfQuoted(size_t at, string_view quote) const {
    while (at < text_.size() && !text_.substr(at).starts_with(quote)) {
      at += text_[at] == '\\' && quote != "'" ? 2 : 1;
    }
    return std::min(at, text_.size());
  }

  size_t EndOfBrackets(size_t at) const {
    for (int depth = 0; at < text_.size(); ++at) {
      if (text_[at] == '"') at = EndOfQuoted(at + 1, "\"");
      depth += IsIn("[{", At(at)) ? 1 : IsIn("]}", At(at)) ? -1 : 0;
      if (depth == 0) return at + 1;
    }
    return text_.size();
  }

  // Without its quotes or brackets. One that has none ends at a space or one of `stops`.
  Span ValueAt(size_t start, string_view stops) const {
    start = std::min(start, text_.size());
    if (IsIn("[{", At(start))) return {start, EndOfBrackets(start)};
    const size_t inside = Skip("\\", start) + 1;
    if (IsIn(kQuotes, At(inside - 1))) return {inside, EndOfQuoted(inside, Of({start, inside}))};
    size_t end = start;
    for (; end < text_.size(); ++end) {
      const size_t next = end + (text_[end] == '\\' ? 1 : 0);
      const bool closes_outer_quote = IsIn(kQuotes, At(next)) && !IsAlphanumeric(At(next + 1));
      if (IsIn(kSpaces, text_[end]) || closes_outer_quote || EndsListItem(end)) break;
      if (IsIn(stops, text_[end]) && !(text_[end] == '}' && At(start) == '$')) break;
      end = next;
    }
    return {start, std::min(end, text_.size())};
  }

  const string_view text_;
  const Kind kind_;
  std::vector<Span> secrets_;
};

}  // namespace

CommandLine ParseCommandLineChoice(string_view word) {
  return static_cast<CommandLine>(flag_value::Choice(word, {"masked", "full", "none"}));
}

std::vector<std::string> KeptArguments(std::vector<std::string> arguments, CommandLine choice) {
  if (choice == CommandLine::kNone) return {};
  if (choice == CommandLine::kFull) return arguments;
  // From the end, so that each sees the arguments before it as they were given.
  for (size_t i = arguments.size(); i-- > 0;) {
    Scanner scanner(arguments[i], i == 0 ? Kind::kScript : KindOfArgumentAfter(arguments[i - 1]));
    scanner.TakeAsValueAfter(std::span(arguments).first(i));
    arguments[i] = scanner.Masked();
  }
  return arguments;
}

std::string MaskSecrets(string_view text) { return Scanner(text, Kind::kScript).Masked(); }

}  // namespace klt
