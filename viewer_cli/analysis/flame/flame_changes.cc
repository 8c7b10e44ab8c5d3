// Pairs the nodes of two flame graphs. An edit moves lines, so their numbers count last.
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "viewer_cli/analysis/flame/flame.h"

namespace klt::viewer {
namespace {

enum class Likeness : uint8_t { kText, kNameAndWork, kFunctionAndWork, kName };

// Empty if the node cannot be told that way.
std::string KeyOf(const Model& model, const FlameNode& node, Likeness likeness) {
  if (likeness == Likeness::kName) return node.name;
  const std::string& path = node.place.first;
  const std::string function = absl::StrCat(path.substr(path.rfind('/') + 1), "\n", node.function);
  if (likeness == Likeness::kText) return node.text.empty() ? "" : function + "\n" + node.text;
  if (node.costs.work.empty() || node.function.empty()) return "";
  std::vector<std::string> names;
  names.reserve(node.costs.work.size());
  for (const auto& [name, cost] : node.costs.work) {
    names.push_back(name.is_kernel ? model.texts[name.id] : absl::StrCat(name.id));
  }
  std::ranges::sort(names);
  std::string key = likeness == Likeness::kNameAndWork ? node.name : function;
  for (const std::string& name : names) absl::StrAppend(&key, "\n", name);
  return key;
}

// By line, so that lines that read the same are paired in order.
std::vector<std::vector<uint32_t>> ChildrenIn(const Flame& flame) {
  std::vector<std::vector<uint32_t>> children(flame.nodes.size());
  for (uint32_t i = 1; i < flame.nodes.size(); ++i) children[flame.nodes[i].parent].push_back(i);
  for (std::vector<uint32_t>& siblings : children) {
    std::ranges::stable_sort(siblings, {}, [&](uint32_t i) { return flame.nodes[i].place.second; });
  }
  return children;
}

}  // namespace

void CompareFlames(const Model& old_model, const Flame& before, const Model& model, Flame& after) {
  const std::vector<std::vector<uint32_t>> old_children = ChildrenIn(before);
  std::vector<std::vector<uint32_t>> children = ChildrenIn(after);
  std::vector<uint32_t> matches(before.nodes.size(), kNoEvent);
  matches[0] = 0;
  for (uint32_t old = 0; old < before.nodes.size(); ++old) {
    const FlameNode& was = before.nodes[old];
    if (matches[old] == kNoEvent) {
      matches[old] = after.nodes.size();
      after.nodes.push_back({.parent = matches[was.parent],
                             .name = was.name,
                             .label = was.label,
                             .is_state = was.is_state});
      children.emplace_back();
    }
    after.nodes[matches[old]].before = was.costs.total;
    after.nodes[matches[old]].self_before = was.self.total;
    std::vector<uint32_t>& left = children[matches[old]];
    for (const Likeness likeness :
         {Likeness::kText, Likeness::kNameAndWork, Likeness::kFunctionAndWork, Likeness::kName}) {
      std::multimap<std::string, uint32_t> by_key;
      for (const uint32_t i : left) by_key.emplace(KeyOf(model, after.nodes[i], likeness), i);
      for (const uint32_t i : old_children[old]) {
        const std::string key =
            matches[i] == kNoEvent ? KeyOf(old_model, before.nodes[i], likeness) : "";
        const auto found = by_key.lower_bound(key);
        if (key.empty() || found == by_key.end() || found->first != key) continue;
        matches[i] = found->second;
        std::erase(left, found->second);
        by_key.erase(found);
      }
    }
  }
}

}  // namespace klt::viewer
