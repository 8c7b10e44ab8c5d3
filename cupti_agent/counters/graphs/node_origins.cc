#include "cupti_agent/counters/graphs/node_origins.h"

#include "cupti_agent/tracing/nvtx_recorder.h"

namespace klt::agent {
namespace {

// Ids, by the node that was copied.
thread_local std::unordered_map<CUgraphNode, uint64_t> copies;

}  // namespace

NodeOrigins::NodeOrigins(const CudaAccess& cuda, Subscription& subscription, bool keeps_ranges)
    : cupti_(cuda.cupti) {
  subscription.OnResource(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, [this](const auto& resource) {
    copies[GraphIn(resource).originalNode] = IdOf(GraphIn(resource).node);
  });
  if (keeps_ranges) KeepRanges(subscription);
}

// A copy is reported as made, and then as cloned.
void NodeOrigins::KeepRanges(Subscription& subscription) {
  subscription.OnResource(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, [this](const auto& resource) {
    auto ranges = std::make_shared<const std::vector<ScopeRange>>(
        NvtxRecorder::Get().RangesOpenHere().pushed);
    const std::lock_guard lock(mutex_);
    ranges_[GraphIn(resource).node] = std::move(ranges);
  });
  subscription.OnResource(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, [this](const auto& resource) {
    const std::lock_guard lock(mutex_);
    auto ranges = ranges_[GraphIn(resource).originalNode];
    ranges_[GraphIn(resource).node] = std::move(ranges);
  });
  subscription.OnResource(CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING,
                          [this](const auto& resource) {
                            const std::lock_guard lock(mutex_);
                            ranges_.erase(GraphIn(resource).node);
                          });
}

void NodeOrigins::ForgetCopies() { copies.clear(); }

uint64_t NodeOrigins::IdOf(CUgraphNode node) const {
  uint64_t id = 0;
  cupti_.GetGraphNodeId.Tolerate(node, &id);
  return id;
}

NodeOrigin NodeOrigins::Of(CUgraphNode original) {
  const auto copy = copies.find(original);
  NodeOrigin origin{.id = copy != copies.end() ? copy->second : IdOf(original)};
  const std::lock_guard lock(mutex_);
  if (const auto found = ranges_.find(original); found != ranges_.end()) {
    origin.captured_ranges = found->second;
  }
  return origin;
}

}  // namespace klt::agent
