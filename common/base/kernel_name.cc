#include "common/base/kernel_name.h"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

#include "common/base/text.h"

namespace klt {
namespace {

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
  int angles = 0;
  int parentheses = 0;  // Inside them, < and > can be comparisons.
  for (size_t i = 0; i < signature.size(); ++i) {
    if (signature[i] == '(') ++parentheses;
    if (signature[i] == ')') --parentheses;
    if (parentheses > 0) continue;
    if (signature[i] == '<') ++angles;
    if (signature[i] == '>') --angles;
    if (angles == 0 && signature[i] == ' ' && signature.substr(0, i).find('<') < i) {
      return signature.substr(i + 1);
    }
  }
  return signature;
}

bool IsInWord(char c) { return std::isalnum(c & 0xFF) != 0 || c == '_'; }

std::string WithoutScopes(std::string_view text) {
  std::string kept;
  const auto ends_in_word = [&] { return !kept.empty() && IsInWord(kept.back()); };
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i).starts_with("::") && ends_in_word()) {
      while (ends_in_word()) kept.pop_back();
      ++i;
    } else {
      kept += text[i];
    }
  }
  return kept;
}

std::string Replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; (at = text.find(from)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

bool SaysNothing(std::string_view word) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"bool", "char", "short", "int", "long", "unsigned", "signed", "float", "double", "void",
       "const", "true", "false", "half", "__half", "Half", "BFloat16", "__nv_bfloat16",
       "__hip_bfloat16", "float2", "float4", "decltype", "array", "Array", "tuple",
       // PyTorch's wrappers around the operation.
       "BinaryFunctor", "AUnaryFunctor", "BUnaryFunctor", "ReduceOp", "func_wrapper_t",
       "gpu_kernel_impl", "gpu_kernel_impl_nocast", "gpu_index_kernel", "OpaqueType",
       "LoadWithCast", "LoadWithoutCast", "StoreWithCast", "StoreWithoutCast"});
  return std::isdigit(word[0] & 0xFF) != 0 || std::ranges::find(kWords, word) != kWords.end() ||
         word.ends_with("ListMetadata") || word.ends_with("OffsetCalculator");
}

// A reduction within a block is often called an all-reduce too, and Inductor names its kernels
// after the collectives around them. So an operation's name counts only beside a sign of a library
// or of a method that spans GPUs.
bool NamesCommunication(std::string name, bool may_have_more) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter & 0xFF));
  if (name.find("nccl") != name.npos) return true;
  std::erase(name, '_');
  const auto has = [&](std::initializer_list<const char*> words) {
    return std::ranges::any_of(words,
                               [&](const char* word) { return name.find(word) != name.npos; });
  };
  if (!may_have_more && (name.starts_with("triton") || has({"dispatchlayout"}))) return false;
  return has({"nvshmem", "rocshmem", "msccl", "crossdevicereduce", "userbuffers", "moea2a"}) ||
         (has({"deepep"}) && has({"dispatch", "combine", "notify", "barrier"})) ||
         (has({"allreduce", "allgather", "reducescatter", "alltoall"}) &&
          has({"multimem", "oneshot", "twoshot", "lamport", "nvls", "mnnvl", "symm", "flashinfer",
               "trtllm", "tensorrtllm", "vllm", "sglang", "quickreduce", "streamexecutor"}));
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

std::string Collapse(std::string_view text, char opening, char closing, int depth,
                     std::string_view mark) {
  std::string kept;
  int level = 0;
  for (const char c : text) {
    if (c == closing && level > 0) --level;
    if (level <= depth) kept += c;
    if (c == opening && level++ == depth) kept += mark;
  }
  return kept;
}

// f(A&)::{lambda()#1}::operator()() const::{lambda(float)#2} says no more to a reader than f().
std::string PlainName(std::string_view qualified_name) {
  std::string text =
      Replaced(Replaced(qualified_name, "(anonymous namespace)::", ""), "<unnamed>::", "");
  text = Collapse(Collapse(text, '{', '}', 0, ""), '(', ')', 0, "");
  for (const auto& [from, to] : {std::pair{"::operator()() const", ""},
                                 {"::{}", ""},
                                 {" >", ">"},
                                 {", ()", ", "},
                                 {"<()", "<"}}) {  // The last two were casts.
    text = Replaced(text, from, to);
  }
  return WithoutScopes(text);
}

std::vector<std::string_view> TellingWords(std::string_view plain_name) {
  std::vector<std::string_view> words;
  for (auto end = std::ranges::find(plain_name, '<'); end != plain_name.end();) {
    const auto start = std::find_if(end, plain_name.end(), IsInWord);
    end = std::find_if_not(start, plain_name.end(), IsInWord);
    if (start != end && !SaysNothing({start, end})) words.emplace_back(start, end);
  }
  return words;
}

bool WaitsForPeers(std::string_view symbol) {
  // Demangling is slow, and a parameter's type may hold the words too.
  if (!NamesCommunication(std::string(symbol), /*may_have_more=*/true)) return false;
  const std::string name = QualifiedName(symbol);
  return NamesCommunication(Collapse(name, '<', '>', 0, ""), /*may_have_more=*/false);
}

}  // namespace klt
