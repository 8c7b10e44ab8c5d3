#include "common/options/secret_signs.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "common/base/text.h"

namespace klt {
namespace {

// Each list has a space on both sides of every word.
constexpr std::string_view kCertainEndings =
    " password passwd passphrase secret secrets credential credentials apikey apikeys accesskey "
    "secretkey privatekey authkey apitoken authtoken accesstoken hftoken authorization "
    "passcode ";
constexpr std::string_view kLikelyWords =
    " token key pass pwd pw auth creds cookie cookies bearer jwt pat sig signature ";
// These make a secret of a `key` or `token` that follows, wherever in the name the pair stands.
constexpr std::string_view kOwnersOfSecrets =
    " api access auth private secret session refresh bearer client account license licence "
    "encryption signing master hf hub huggingface wandb openai github ";
// A `key` that indexes data, a `token` of a language model, or a `pass` over something.
constexpr std::string_view kHarmlessOwners =
    " eos bos eot eod pad padding unk sep cls mask stop start end begin special max min num n per "
    "next first last new image video audio vision placeholder class instance trigger blank think "
    "sort cache partition primary foreign group index join lookup public pub hot text label input "
    "output json jsonl column data dataset metric prompt response answer question target source "
    "feature obs state dict content message messages chat split monitor query forward backward "
    "single multi two second loss reward score caption ";
// A name that ends so tells where the secret is, or something about it.
constexpr std::string_view kAboutASecret =
    " file path dir folder env var variable name id ids type kind length len size count limit url "
    "uri endpoint header stdin fd mode method provider prompt ttl expiry timeout ";
constexpr std::string_view kMereSuffixes = " value val str string b64 base64 hex ";
constexpr std::string_view kStartsOfSwitches =
    " no use skip ask with without enable disable add require ignore ";
// Beside kHarmlessOwners. Any other lone word may be a weak password.
constexpr std::string_view kNamesOfData =
    " model module weight weights bias encoder decoder backbone embedding embeddings logits labels "
    "accuracy acc train val validation id name time step epoch value ema ";
constexpr size_t kLongestWord = 14;

struct PasswordFlag {
  std::string_view flag;
  std::string_view programs;
  std::string_view only_after{};  // A subcommand.
  std::string_view unless_after{};
};
constexpr auto kPasswordFlags = std::to_array<PasswordFlag>({
    {"-p",
     " mysql mysqldump mysqladmin mysqlimport mysqlcheck mysqlshow mysqlpump mysqlsh mariadb "
     "mariadb-dump mariadb-admin mongo mongosh mongodump mongorestore mongoexport mongoimport "
     "cqlsh cypher-shell twine 7z 7za 7zz rar unrar "},
    {"-p", " docker podman buildah skopeo nerdctl helm oras crane singularity apptainer az oc cf ",
     "login"},
    // With another source of the password, a -p is that of the command which it runs.
    {"-p", " sshpass ", "", " -e -f -d "},
    {"-P", " sqlcmd bcp ipmitool mosquitto_pub mosquitto_sub zip unzip "},
    {"-a", " redis-cli redis-benchmark valkey-cli keydb-cli "},
    {"-w", " ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami "},
});

// A prefix that ordinary names have too must be followed by a long run of letters and digits.
constexpr std::string_view kCommonPrefixes =
    " hf_ api_org_ sk- sk_live_ sk_test_ rk_live_ ghp_ gho_ ghu_ ghs_ ghr_ gsk_ xai- r8_ npm_ "
    "pypi- pplx- dapi AKIA ASIA eyJ ";
constexpr std::string_view kUniquePrefixes =
    " sk-ant- sk-proj- sk-svcacct- sk-admin- sk-or- github_pat_ glpat- xoxa- xoxb- xoxp- xoxs- "
    "xapp- AIza ya29. nvapi- wandb_v1_ dckr_pat_ tskey- ";
constexpr size_t kShortestCredential = 16;

bool IsUpper(char c) { return c >= 'A' && c <= 'Z'; }
bool IsLower(char c) { return c >= 'a' && c <= 'z'; }
bool IsDigit(char c) { return c >= '0' && c <= '9'; }

template <typename Predicate>
bool AnyOf(std::string_view list, Predicate holds) {
  for (size_t start = 1; start < list.size();) {
    const size_t end = list.find(' ', start);
    if (holds(list.substr(start, end - start))) return true;
    start = end + 1;
  }
  return false;
}

bool IsAmong(std::string_view word, std::string_view list) {
  return AnyOf(list, [&](std::string_view each) { return each == word; });
}

// Such as `proj`, `fc1`, `WEIGHTS` or `11`, and unlike a piece of a generated key.
bool IsPlainWord(std::string_view word) {
  const std::string_view letters = word.substr(0, word.find_last_not_of("0123456789") + 1);
  return letters.size() <= kLongestWord && word.size() - letters.size() <= 2 &&
         (std::ranges::all_of(letters, IsLower) || std::ranges::all_of(letters, IsUpper));
}

const PasswordFlag* PasswordFlagOf(std::string_view program) {
  const auto found = std::ranges::find_if(
      kPasswordFlags, [&](const PasswordFlag& each) { return IsAmong(program, each.programs); });
  return found != kPasswordFlags.end() ? &*found : nullptr;
}

// In lower case and without digits: --hf-token, HF_TOKEN_2 and hfToken give the same two.
std::vector<std::string> WordsOf(std::string_view name) {
  std::vector<std::string> words;
  char previous = 0;
  for (const char letter : name) {
    if (IsUpper(letter) || IsLower(letter)) {
      const bool continues = IsLower(previous) ? IsLower(letter) : IsUpper(previous);
      if (!continues) words.emplace_back();
      words.back() += static_cast<char>(letter | 0x20);
    }
    previous = letter;
  }
  return words;
}

size_t LengthOfPrivateKey(std::string_view text) {
  if (!text.starts_with("-----BEGIN ") || text.substr(0, 64).find("PRIVATE KEY") == text.npos) {
    return 0;
  }
  const size_t last_dashes = text.find("-----", std::min(text.find("-----END "), text.size()) + 5);
  return last_dashes == text.npos ? text.size() : last_dashes + 5;
}

}  // namespace

bool IsAlphanumeric(char c) { return IsUpper(c) || IsLower(c) || IsDigit(c); }

Secrecy SecrecyOfName(std::string_view name) {
  std::vector<std::string> words = WordsOf(name);
  while (!words.empty() && IsAmong(words.back(), kMereSuffixes)) words.pop_back();
  if (words.empty() || IsAmong(words.back(), kAboutASecret)) return Secrecy::kNone;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (AnyOf(kCertainEndings, [&](std::string_view ending) { return word.ends_with(ending); }) ||
        (i > 0 && IsAmong(word, " key keys token ") && IsAmong(words[i - 1], kOwnersOfSecrets))) {
      return Secrecy::kCertain;
    }
  }
  if (!IsAmong(words.back(), kLikelyWords)) return Secrecy::kNone;
  const bool is_harmless = words.size() > 1 && IsAmong(words[words.size() - 2], kHarmlessOwners);
  return is_harmless ? Secrecy::kNone : Secrecy::kLikely;
}

bool IsNameOfData(std::string_view name, std::string_view value) {
  if ((name == "PWD" || name == "--pwd") && value.starts_with('/')) return true;
  const std::vector<std::string> words = WordsOf(name);
  if (words.empty() || words.back() != "key" || SecrecyOfName(value) == Secrecy::kCertain) {
    return false;
  }
  const std::vector<std::string_view> pieces = SplitList(value, "_./~");
  if (pieces.size() == 1) return IsAmong(value, kHarmlessOwners) || IsAmong(value, kNamesOfData);
  return std::ranges::all_of(pieces, IsPlainWord);
}

bool HasPasswordFlag(std::string_view program) { return PasswordFlagOf(program) != nullptr; }

std::optional<size_t> FindPasswordFlag(std::string_view program,
                                       std::span<const std::string_view> arguments) {
  const PasswordFlag* const password = PasswordFlagOf(program);
  if (password == nullptr) return std::nullopt;
  bool is_due = password->only_after.empty();
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_due && arguments[i].starts_with(password->flag)) return i;
    if (IsAmong(arguments[i].substr(0, 2), password->unless_after)) break;
    is_due |= arguments[i] == password->only_after;
  }
  return std::nullopt;
}

HostSign SignOfHost(std::string_view text) {
  const auto is_of_host = [](char c) {
    return IsAlphanumeric(c) || c == '-' || c == '_' || c == '.';
  };
  const std::string_view host(text.begin(), std::ranges::find_if_not(text, is_of_host));
  const std::string_view rest = text.substr(host.size());
  const std::vector<std::string_view> labels = SplitList(host, ".");
  if (labels.empty()) return rest.starts_with('[') ? HostSign::kCertain : HostSign::kNone;
  if (IsAmong(host, " sha256 sha384 sha512 ")) return HostSign::kNone;
  // A port, Go's tcp(HOST), an address or a domain.
  if ((rest.size() > 1 && rest[0] == ':' && IsDigit(rest[1])) || rest.starts_with('(') ||
      labels.size() >= (IsDigit(labels.back().back()) ? 4 : 2)) {
    return HostSign::kCertain;
  }
  const bool is_version =
      host.find_first_not_of("0123456789.-", host[0] == 'v' ? 1 : 0) == host.npos;
  const bool is_commit =
      host.size() >= 7 && host.find_first_not_of("0123456789abcdef") == host.npos;
  return is_version || is_commit || IsAmong(host, " main HEAD latest k K ") ? HostSign::kNone
                                                                            : HostSign::kLikely;
}

bool IsNameOfSwitch(std::string_view name) {
  const std::vector<std::string> words = WordsOf(name);
  return !words.empty() && IsAmong(words.front(), kStartsOfSwitches);
}

size_t LengthOfCredential(std::string_view text) {
  const auto is_part = [&](char c) {
    // The three parts of a JSON web token are joined by dots.
    const bool has_dots = text.starts_with("eyJ") || text.starts_with("ya29.");
    return IsAlphanumeric(c) || c == '_' || c == '-' || (c == '.' && has_dots);
  };
  const auto starts_with_any = [&](std::string_view prefixes, auto belongs) {
    return AnyOf(prefixes, [&](std::string_view prefix) {
      if (!text.starts_with(prefix)) return false;
      const std::string_view start = text.substr(prefix.size(), kShortestCredential);
      return start.size() == kShortestCredential &&
             std::all_of(start.begin(), start.end(), belongs);
    });
  };
  if (!starts_with_any(kCommonPrefixes, IsAlphanumeric) &&
      !starts_with_any(kUniquePrefixes, is_part)) {
    return LengthOfPrivateKey(text);
  }
  return std::find_if_not(text.begin(), text.end(), is_part) - text.begin();
}

}  // namespace klt
