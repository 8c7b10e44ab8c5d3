#include "viewer_cli/analysis/sampling/groups.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "viewer_cli/io/limits.h"
#include "viewer_cli/model/range_owners.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::sampling {
namespace {

constexpr size_t kMostNamesOfOverlap = 3;

template <typename Named>
std::string NameOf(const Trace& trace, const Named& range) {
  return "[range " + TerminalRangeName(trace.texts[range.domain], trace.texts[range.name]) + "]";
}

// Ranges that nest without end would make the time quadratic. The outer ones come first.
class Allowance {
 public:
  Allowance(const SampleSeries& series, const Pieces& pieces)
      : pieces_(pieces),
        left_(kRangePairsAlwaysListed +
              kMaxMeanRangeDepth * (pieces.all.size() + series.times.size())) {}

  bool Take(std::span<const uint32_t> members) {
    for (const uint32_t member : members) {
      const Piece& piece = pieces_.all[member];
      left_ -= std::min<uint64_t>(left_, 1 + piece.end_sample - piece.first_sample);
    }
    return left_ > 0;
  }

 private:
  const Pieces& pieces_;
  uint64_t left_;
};

std::string OverlapName(const Trace& trace, const Pieces& pieces, std::span<const uint32_t> members,
                        absl::flat_hash_map<uint32_t, std::string>& names_of_kinds) {
  std::map<std::string, int64_t> times;
  for (const uint32_t member : members) {
    const Piece& piece = pieces.all[member];
    const auto [name, is_new] = names_of_kinds.try_emplace(piece.kind);
    if (const GpuWork& item = trace.work[piece.work]; is_new) {
      name->second = item.is_kernel
                         ? FunctionName(trace.KernelName(item.detail))
                         : std::string(ShortOperationName(trace.transfers[item.detail].kind));
    }
    int64_t& ns = times[name->second];
    ns = std::min(ns + piece.time.duration_ns(), INT64_MAX / 4);
  }
  std::vector<std::string> names;
  names.reserve(times.size());
  for (const auto& [name, ns] : times) names.push_back(name);
  if (names.size() > kMostNamesOfOverlap) {
    std::stable_sort(names.begin(), names.end(),
                     [&](const auto& a, const auto& b) { return times.at(a) > times.at(b); });
    names.resize(kMostNamesOfOverlap);
    std::sort(names.begin(), names.end());
    names.emplace_back("others");
  }
  return "[overlap " + Join(names, " + ") + "]";
}

}  // namespace

void ForEachRange(const Model& trace, std::span<const uint32_t> ranges, const SampleSeries& series,
                  const Pieces& pieces, const GroupVisitor& visit) {
  if (ranges.empty()) return;
  std::vector<uint32_t> work_ids;
  work_ids.reserve(pieces.all.size());
  for (const Piece& piece : pieces.all) work_ids.push_back(piece.work);
  const OwnedWork owned(trace, work_ids);
  Allowance allowance(series, pieces);
  for (const uint32_t id : ranges) {
    const Range range = trace.ranges[id];
    if (range.is_cut) continue;
    const std::vector<uint32_t> members = owned.Of(range);
    if (!allowance.Take(members)) return;
    if (!members.empty()) visit(NameOf(trace, range), members);
  }
}

void ForEachGraphLaunch(const Trace& trace, const SampleSeries& series, const Pieces& pieces,
                        const GroupVisitor& visit) {
  std::map<uint64_t, std::vector<uint32_t>> launches;
  for (uint32_t i = 0; i < pieces.all.size(); ++i) {
    const GpuWork& item = trace.work[pieces.all[i].work];
    if (item.graph_node != 0 && trace.KeyOf(item).first == series.process) {
      launches[item.correlation].push_back(i);
    }
  }
  const auto node_of = [&](uint32_t piece) -> const GraphNode& {
    return trace.graph_nodes[trace.work[pieces.all[piece].work].graph_node];
  };
  Allowance allowance(series, pieces);
  for (const auto& [correlation, members] : launches) {
    visit(absl::StrCat("[CUDA graph ", node_of(members.front()).id >> 32, "]"), members);
    std::map<uint32_t, std::vector<uint32_t>> by_scope;
    for (const uint32_t member : members) by_scope[node_of(member).scope].push_back(member);
    std::map<std::string, std::vector<uint32_t>> by_range;
    for (const auto& [scope, inside] : by_scope) {
      for (const auto& range : trace.scopes[scope]) {
        if (!allowance.Take(inside)) break;
        std::vector<uint32_t>& all = by_range[NameOf(trace, range)];
        all.insert(all.end(), inside.begin(), inside.end());
      }
    }
    for (auto& [name, inside] : by_range) {
      std::sort(inside.begin(), inside.end());
      inside.erase(std::unique(inside.begin(), inside.end()), inside.end());
      visit(name, inside);
    }
  }
}

void ForEachOverlap(const Trace& trace, const Pieces& pieces, const GroupVisitor& visit) {
  absl::flat_hash_map<uint32_t, std::string> names_of_kinds;
  std::vector<uint32_t> members;
  for (uint32_t first = 0, end = 1; first < pieces.all.size(); first = end++) {
    int64_t busy_until_ns = pieces.all[first].time.end_ns;
    for (; end < pieces.all.size() && pieces.all[end].time.start_ns < busy_until_ns - kMarginNs;
         ++end) {
      busy_until_ns = std::max(busy_until_ns, pieces.all[end].time.end_ns);
    }
    if (end - first == 1) continue;
    members.resize(end - first);
    std::iota(members.begin(), members.end(), first);
    visit(OverlapName(trace, pieces, members, names_of_kinds), members);
  }
}

}  // namespace klt::viewer::sampling
