#include "viewer_cli/report/kernel_names.h"

#include <absl/strings/str_cat.h>

#include <vector>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "viewer_cli/render/short_name.h"
#include "viewer_cli/render/terminal.h"

namespace klt::viewer::report {
namespace {

constexpr size_t kKernelNameWidth = 80;
constexpr size_t kTellingWidth = 28;

// The words of each signature that not all of them have.
std::vector<std::string> Differences(const std::vector<std::string_view>& symbols) {
  std::vector<std::vector<std::string>> words;
  std::map<std::string, size_t> users;
  for (const std::string_view symbol : symbols) {
    const std::string signature = Demangle(symbol);
    std::set<std::string_view> seen;
    words.emplace_back();
    for (const std::string_view word : SplitList(signature, "<>(){}[],:&* ")) {
      if (!seen.insert(word).second) continue;
      ++users[words.back().emplace_back(word)];
    }
  }
  std::vector<std::string> differences;
  for (std::vector<std::string>& own : words) {
    std::erase_if(own, [&](const std::string& word) { return users[word] == symbols.size(); });
    differences.push_back(Truncate(Printable(Join(own, " ")), kTellingWidth));
  }
  return differences;
}

}  // namespace

std::string PageKernelName(std::string_view symbol) {
  return ShortKernelName(symbol, kKernelNameWidth);
}

std::map<std::string_view, std::string> DistinctKernelNames(
    const std::set<std::string_view>& symbols) {
  std::map<std::string, std::vector<std::string_view>> alike;
  for (const std::string_view symbol : symbols) alike[PageKernelName(symbol)].push_back(symbol);
  std::map<std::string_view, std::string> names;
  for (const auto& [name, group] : alike) {
    const std::vector<std::string> differences = Differences(group);
    std::map<std::string_view, int> uses;
    for (size_t i = 0; i < group.size(); ++i) {
      const int use = ++uses[differences[i]];
      names[group[i]] =
          absl::StrCat(name, differences[i].empty() ? "" : " [" + differences[i] + "]",
                       use > 1 ? absl::StrCat(" #", use) : "");
    }
  }
  return names;
}

}  // namespace klt::viewer::report
