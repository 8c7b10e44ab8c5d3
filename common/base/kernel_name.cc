#include "common/base/kernel_name.h"

#include <cxxabi.h>

#include <cctype>
#include <cstdlib>
#include <memory>
#include <optional>
#include <regex>
#include <vector>

#include "common/base/failure.h"
#include "common/base/text.h"

namespace klt {
namespace {

constexpr std::string_view kRegexPrefix = "regex:";
constexpr std::string_view kAnonymousNamespace = "(anonymous namespace)";

std::optional<std::string> DemangleWithLibstdcxx(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  if (text == nullptr) return std::nullopt;
  return text.get();
}

Demangler demangler = DemangleWithLibstdcxx;

std::optional<std::string> TryDemangle(std::string_view symbol) {
  return symbol.starts_with("_Z") ? demangler(std::string(symbol)) : std::nullopt;
}

// For -k in the agent: libstdc++ gives up on symbols of over 1,024 bytes, which CUTLASS passes
// easily. The scopes and the name come first, as <length><identifier>, so those can still be read.
std::optional<std::string> LeadingName(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return std::nullopt;
  const bool nested = symbol.starts_with("_ZN");
  symbol.remove_prefix(nested ? 3 : 2);
  std::vector<std::string> parts;
  do {
    if (symbol.starts_with('L')) symbol.remove_prefix(1);  // Internal linkage.
    const std::string_view digits = symbol.substr(0, symbol.find_first_not_of("0123456789"));
    const std::optional<uint64_t> length = ParseCount(digits);
    if (!length || *length > symbol.size() - digits.size()) break;
    const std::string_view part = symbol.substr(digits.size(), *length);
    parts.emplace_back(part.starts_with("_GLOBAL__N") ? kAnonymousNamespace : part);
    symbol.remove_prefix(digits.size() + *length);
  } while (nested);
  if (parts.empty()) return std::nullopt;
  return Join(parts, "::") + (symbol.starts_with('I') ? "<...>" : "");
}

// Where the bracket that `text` ends with was opened.
size_t OpeningOfLast(std::string_view text, char opening, char closing) {
  int depth = 0;
  for (size_t i = text.size(); i-- > 0;) {
    if (text[i] == closing) ++depth;
    if (text[i] == opening && --depth == 0) return i;
  }
  return std::string_view::npos;
}

std::string_view WithoutReturnTypeAndParameters(std::string_view signature) {
  if (signature.ends_with(')')) {
    const size_t parameters = OpeningOfLast(signature, '(', ')');
    // Imported traces hold names such as "Memset (Device)", which are no signatures.
    if (parameters > 0 && parameters < signature.size() && signature[parameters - 1] != ' ') {
      signature = signature.substr(0, parameters);
    }
  }
  // Kernels return void, though templates may spell it as std::enable_if<...>::type.
  if (signature.starts_with("void ")) return signature.substr(5);
  int depth = 0;
  for (size_t i = 0; i < signature.size(); ++i) {
    if (signature[i] == '<' || signature[i] == '(') ++depth;
    if (signature[i] == '>' || signature[i] == ')') --depth;
    if (depth == 0 && signature[i] == ' ' && signature.substr(0, i).find('<') < i) {
      return signature.substr(i + 1);
    }
  }
  return signature;
}

// libstdc++ lets the number in {N,M} or \N overflow, and then takes a{4294967297} for a{1}.
bool HasHugeCount(std::string_view expression) {
  constexpr size_t kMostDigits = 9;
  for (size_t at = 0; (at = expression.find_first_of("{,\\", at)) != std::string_view::npos;) {
    const std::string_view digits = expression.substr(++at, kMostDigits + 1);
    if (digits.size() > kMostDigits && ParseCount(digits)) return true;
  }
  return false;
}

}  // namespace

void UseDemangler(Demangler other) { demangler = other; }

std::string Demangle(std::string_view symbol) {
  return TryDemangle(symbol).value_or(std::string(symbol));
}

std::string QualifiedName(std::string_view name) {
  if (const std::optional<std::string> signature = TryDemangle(name)) {
    return std::string(WithoutReturnTypeAndParameters(*signature));
  }
  return LeadingName(name).value_or(std::string(WithoutReturnTypeAndParameters(name)));
}

std::string FunctionName(std::string_view name) {
  const std::string qualified = QualifiedName(name);
  std::string_view function = qualified;
  if (function.ends_with('>')) function = function.substr(0, OpeningOfLast(function, '<', '>'));
  if (const size_t scope = function.rfind("::"); scope != std::string_view::npos) {
    function.remove_prefix(scope + 2);
  }
  return function.empty() ? qualified : std::string(function);
}

bool WaitsForPeers(std::string_view symbol) {
  const auto names_library = [](std::string name) {
    for (char& letter : name) letter = static_cast<char>(std::tolower(letter & 0xFF));
    const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
    return has("nccl") || has("nvshmem") || has("cross_device_reduce");
  };
  // Demangling is slow, and a parameter's type may hold the word too.
  return names_library(std::string(symbol)) && names_library(FunctionName(symbol));
}

KernelFilter::KernelFilter(const std::string& pattern, NameBase base) {
  const auto name_of = [base](std::string_view symbol) {
    if (base == NameBase::kMangled) return std::string(symbol);
    return base == NameBase::kDemangled ? Demangle(symbol) : FunctionName(symbol);
  };
  if (!pattern.starts_with(kRegexPrefix)) {
    matches_ = [pattern, name_of](std::string_view symbol) {
      return pattern.empty() || symbol == pattern || name_of(symbol) == pattern;
    };
    return;
  }
  if (HasHugeCount(pattern)) {
    throw Failure(notice::kBadOptions, "'" + pattern + "' has a count of over 9 digits. To match " +
                                           "such a number, put its first digit in [].");
  }
  try {
    // Without this libstdc++ extension, matching backtracks and can overflow the host's stack.
    const std::regex expression(pattern.substr(kRegexPrefix.size()),
                                std::regex::ECMAScript | std::regex_constants::__polynomial);
    matches_ = [expression, name_of](std::string_view symbol) {
      return std::regex_search(name_of(symbol), expression);
    };
  } catch (const std::regex_error& error) {
    throw Failure(notice::kBadOptions, "'" + pattern + "' is not a valid regular expression (" +
                                           error.what() + "). Example: 'regex:^gemm|conv'");
  }
}

}  // namespace klt
