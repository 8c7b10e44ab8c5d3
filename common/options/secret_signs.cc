#include "common/options/secret_signs.h"

#include <algorithm>
#include <string>
#include <vector>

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

// A prefix that ordinary names have too must be followed by a long run of letters and digits.
constexpr std::string_view kCommonPrefixes =
    " hf_ api_org_ sk- sk_live_ sk_test_ rk_live_ ghp_ gho_ ghu_ ghs_ ghr_ gsk_ xai- r8_ npm_ "
    "pypi- "
    "pplx- dapi AKIA ASIA eyJ ";
constexpr std::string_view kUniquePrefixes =
    " sk-ant- sk-proj- sk-svcacct- sk-admin- sk-or- github_pat_ glpat- xoxa- xoxb- xoxp- xoxs- "
    "xapp- "
    "AIza ya29. nvapi- wandb_v1_ dckr_pat_ tskey- ";
constexpr size_t kShortestCredential = 16;

bool IsUpper(char c) { return c >= 'A' && c <= 'Z'; }
bool IsLower(char c) { return c >= 'a' && c <= 'z'; }
bool IsAlphanumeric(char c) { return IsUpper(c) || IsLower(c) || (c >= '0' && c <= '9'); }

bool IsAmong(const std::string& word, std::string_view list) {
  return list.find(" " + word + " ") != list.npos;
}

template <typename Predicate>
bool AnyOf(std::string_view list, Predicate holds) {
  for (size_t start = 1; start < list.size();) {
    const size_t end = list.find(' ', start);
    if (holds(list.substr(start, end - start))) return true;
    start = end + 1;
  }
  return false;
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
