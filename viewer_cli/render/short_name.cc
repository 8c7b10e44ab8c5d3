#include "viewer_cli/render/short_name.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "viewer_cli/render/terminal.h"

namespace klt::viewer {
namespace {

// Two levels reach the functor of PyTorch's element-wise kernels, which is what tells them apart.
constexpr int kDeepestArguments = 2;

// Drops what is nested more than `depth` deep in these brackets, and puts `mark` in its place.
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

std::string WithoutScopes(std::string_view text) {
  std::string kept;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto ends_in_word = [&] {
      return !kept.empty() && (absl::ascii_isalnum(kept.back()) || kept.back() == '_');
    };
    if (text.substr(i).starts_with("::") && ends_in_word()) {
      while (ends_in_word()) kept.pop_back();
      ++i;
    } else {
      kept += text[i];
    }
  }
  return kept;
}

// f(A&)::{lambda()#1}::operator()() const::{lambda(float)#2} says no more to a reader than f().
std::string WithoutNoise(const std::string& name) {
  std::string text =
      absl::StrReplaceAll(name, {{"(anonymous namespace)::", ""}, {"<unnamed>::", ""}});
  text = Collapse(Collapse(text, '{', '}', 0, ""), '(', ')', 0, "");
  text = absl::StrReplaceAll(text, {{"::operator()() const", ""}, {"::{}", ""}, {" >", ">"}});
  return WithoutScopes(absl::StrReplaceAll(text, {{", ()", ", "}, {"<()", "<"}}));  // Were casts.
}

// Generated names, such as cuBLAS's, share long beginnings and differ at both ends.
std::string WithoutMiddle(const std::string& name, size_t width) {
  const size_t tail = width / 3;
  if (DisplayWidth(name) <= width || DisplayWidth(name) != name.size())
    return Truncate(name, width);
  return Truncate(name, width - tail) + name.substr(name.size() - tail);
}

}  // namespace

std::string ShortKernelName(std::string_view symbol, size_t width) {
  std::string name = Printable(QualifiedName(symbol));
  if (DisplayWidth(name) <= width) return name;
  name = WithoutNoise(name);
  for (int depth = kDeepestArguments; depth >= 1 && DisplayWidth(name) > width; --depth) {
    const std::string shallower = Collapse(name, '<', '>', depth, "…");
    if (depth == kDeepestArguments || DisplayWidth(shallower) <= width) name = shallower;
  }
  return name.find('<') == std::string::npos ? WithoutMiddle(name, width) : Truncate(name, width);
}

}  // namespace klt::viewer
