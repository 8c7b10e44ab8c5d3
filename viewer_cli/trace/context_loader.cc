#include "viewer_cli/trace/context_loader.h"

namespace klt::viewer {
namespace {

// Far more than any program clones a graph, and it ends a circle in a damaged file.
constexpr int kMaxCopiesOfCopies = 64;

uint64_t ScopeIdOf(const Recording& recording, uint64_t node) {
  for (int copies = 0; copies < kMaxCopiesOfCopies; ++copies) {
    const auto found = recording.node_origins.find(node);
    if (found == recording.node_origins.end()) return 0;
    if (found->second.original == 0) return found->second.scope_id;
    node = found->second.original;
  }
  return 0;
}

}  // namespace

uint32_t ContextLoader::InternGraphNode(uint32_t process, uint64_t id) {
  const auto [entry, is_new] = graph_nodes_.try_emplace({process, id}, trace_.graph_nodes.size());
  if (is_new) {
    trace_.graph_nodes.push_back(
        {id, InternScope(process, ScopeIdOf(outline_.recording(process), id))});
  }
  return entry->second;
}

uint32_t ContextLoader::InternScope(uint32_t process, uint64_t id) {
  const Recording& recording = outline_.recording(process);
  const auto found = recording.scopes.find(id);
  if (found == recording.scopes.end()) return 0;
  const auto [entry, is_new] = scopes_.try_emplace({process, id}, trace_.scopes.size());
  if (is_new) {
    std::vector<RangeName>& scope = trace_.scopes.emplace_back();
    for (const auto& [name, domain] : found->second) {
      scope.push_back({outline_.TextOf(recording, name), outline_.TextOf(recording, domain)});
    }
  }
  return entry->second;
}

uint32_t ContextLoader::InternStack(uint32_t process, uint64_t correlation) {
  const Recording& recording = outline_.recording(process);
  const auto call = recording.call_stacks.find(correlation);
  if (call == recording.call_stacks.end()) return 0;
  const auto found = recording.stacks.find(call->second);
  if (found == recording.stacks.end()) return 0;
  const auto [entry, is_new] = stacks_.try_emplace({process, call->second}, trace_.stacks.size());
  if (is_new) {
    std::vector<Frame>& frames = trace_.stacks.emplace_back();
    for (const auto& [module_id, address] : found->second) {
      const auto module = recording.modules.find(module_id);
      frames.push_back({module != recording.modules.end() ? module->second : 0, address});
    }
  }
  return entry->second;
}

}  // namespace klt::viewer
