#include "viewer_cli/analysis/sampling/groups.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "viewer_cli/io/limits.h"
#include "viewer_cli/model/range_nesting.h"
#include "viewer_cli/model/submissions.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::sampling {
namespace {

constexpr uint32_t kNoPiece = UINT32_MAX;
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

struct Submitted {
  int64_t call_ns;
  uint32_t piece;
};

// By thread, in order. A thread also has what its followers submitted.
std::vector<std::vector<Submitted>> SubmittedByThread(const Trace& trace, const Pieces& pieces) {
  std::vector<uint32_t> pieces_of_work(trace.work.size(), kNoPiece);
  for (uint32_t i = 0; i < pieces.all.size(); ++i) pieces_of_work[pieces.all[i].work] = i;
  const Submissions submissions(trace);
  std::vector<uint64_t> launches(trace.threads.size());
  submissions.ForEachTimed(
      [&](const Submission& each) { launches[each.call->thread] += each.work->is_kernel ? 1 : 0; });
  const std::vector<ThreadRole> roles = ThreadRoles(trace, launches);
  std::vector<std::vector<Submitted>> by_thread(trace.threads.size());
  submissions.ForEachTimed([&](const Submission& each) {
    const Submitted item{each.call->time.start_ns, pieces_of_work[each.work - trace.work.data()]};
    if (item.piece == kNoPiece) return;
    by_thread[each.call->thread].push_back(item);
    if (const auto leader = roles[each.call->thread].leader) by_thread[*leader].push_back(item);
  });
  return by_thread;
}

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

void ForEachRange(const Trace& trace, const SampleSeries& series, const Pieces& pieces,
                  const GroupVisitor& visit) {
  if (trace.ranges.empty()) return;
  const std::vector<std::vector<Submitted>> by_thread = SubmittedByThread(trace, pieces);
  Allowance allowance(series, pieces);
  std::vector<uint32_t> members;
  for (const Range& range : trace.ranges) {
    if (range.is_cut || trace.threads[range.thread].process != series.process) continue;
    const std::vector<Submitted>& submitted = by_thread[range.thread];
    members.clear();
    for (auto it = std::partition_point(
             submitted.begin(), submitted.end(),
             [&](const Submitted& each) { return each.call_ns < range.time.start_ns; });
         it != submitted.end() && it->call_ns < range.time.end_ns; ++it) {
      members.push_back(it->piece);
    }
    if (!allowance.Take(members)) return;
    std::sort(members.begin(), members.end());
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
