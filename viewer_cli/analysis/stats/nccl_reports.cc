#include "viewer_cli/analysis/stats/nccl_reports.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "viewer_cli/analysis/ranks/alike.h"
#include "viewer_cli/analysis/ranks/traffic.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

using ranks::Attendance;
using ranks::Meetings;
using ranks::Member;
using ranks::Pattern;
using ranks::Traffic;

constexpr size_t kFewestFolded = 4;
constexpr const char* kNoCollectives =
    "No kernel that communicates was recorded, or passes the filters.";

Cell Known(int64_t number) { return number != ranks::kUnknown ? Cell(number) : Cell(); }
Cell If(bool holds, int64_t number) { return holds ? Cell(number) : Cell(); }

Cell CommunicatorId(const Pattern& pattern) {
  return pattern.communicator ? Cell(absl::StrFormat("%016x", *pattern.communicator)) : Cell();
}

// As nccl-tests has it: the share of the buffer that crosses the busiest link.
std::optional<double> BusFactor(const Pattern& pattern) {
  const std::string& name = pattern.operation;
  if (pattern.is_message() || name == "Broadcast" || name == "Reduce") return 1;
  if (pattern.ranks < 2 || name == "Mixed" || name == "Unknown") return std::nullopt;
  return (name == "AllReduce" ? 2.0 : 1.0) * static_cast<double>(pattern.ranks - 1) /
         static_cast<double>(pattern.ranks);
}

Row RowOf(const Traffic& each, const std::string& communicator, double all_ns) {
  const Pattern& pattern = *each.pattern;
  const auto members = std::ssize(each.members);
  const bool is_matched = each.matched > 0;
  const double one_ns =
      is_matched ? each.transfer_of_one_ns() : 1.0 * each.total_ns / each.launches;
  const std::optional<double> factor = BusFactor(pattern);
  const bool has_rate = each.bytes != ranks::kUnknown && one_ns > 0;
  const std::string algorithm = absl::StrJoin(each.algorithms, "/");
  const std::string protocol = absl::StrJoin(each.protocols, "/");
  return {100.0 * each.total_ns / std::max(all_ns, 1.0),
          each.total_ns / members,
          Count((each.launches + members / 2) / members),
          If(is_matched, each.wait_ns / members),
          If(is_matched, each.transfer_ns / members),
          each.exposed_ns / members,
          Known(each.bytes),
          has_rate ? Cell(each.bytes / one_ns) : Cell(),
          has_rate && factor ? Cell(*factor * each.bytes / one_ns) : Cell(),
          pattern.operation,
          Known(pattern.ranks),
          Given(communicator),
          CommunicatorId(pattern),
          Given(algorithm),
          Given(protocol),
          Given(protocol.empty() ? algorithm : algorithm + " " + protocol),
          Given(pattern.line.place),
          Count(members),
          Count(each.launches),
          Count(each.operations),
          Count(each.matched)};
}

// Experts exchange another amount each time, so those share a row with their mean size.
std::vector<Traffic> WithoutUnevenSizes(const std::vector<Traffic>& all) {
  std::map<std::pair<std::string, std::optional<uint64_t>>, std::vector<const Traffic*>> uneven;
  for (const Traffic& each : all) {
    if (each.pattern->is_uneven() && each.bytes != ranks::kUnknown && !each.usual_transfer_ns)
      uneven[{each.pattern->operation, each.pattern->communicator}].push_back(&each);
  }
  std::vector<Traffic> joined;
  std::set<const Traffic*> parts;
  for (const auto& [key, sizes] : uneven) {
    if (sizes.size() < kFewestFolded) continue;
    Traffic& sum = joined.emplace_back();
    std::set<size_t> members;
    double bytes = 0;
    double matched_bytes = 0;  // The bandwidth is of those.
    for (const Traffic* each : sizes) {
      sum.Add(*each);
      members.insert(each->members.begin(), each->members.end());
      bytes += static_cast<double>(each->bytes) * static_cast<double>(each->launches);
      matched_bytes += static_cast<double>(each->bytes) * static_cast<double>(each->matched);
      parts.insert(each);
    }
    sum.members.assign(members.begin(), members.end());
    sum.bytes = std::llround(sum.matched > 0 ? matched_bytes / static_cast<double>(sum.matched)
                                             : bytes / static_cast<double>(sum.launches));
  }
  std::ranges::copy_if(all, std::back_inserter(joined),
                       [&](const Traffic& each) { return !parts.contains(&each); });
  return joined;
}

// Many communicators of one size, as tensor parallelism has them, share a row unless one is slow.
std::vector<std::pair<Traffic, std::string>> Named(const std::vector<Traffic>& all, bool folds) {
  const auto key_of = [](const Traffic& each) {
    return std::tuple(each.pattern->operation, each.pattern->ranks, each.bytes);
  };
  std::map<std::tuple<std::string, int64_t, int64_t>, std::vector<const Traffic*>> alike;
  for (const Traffic& each : all) {
    if (folds && !each.usual_transfer_ns) alike[key_of(each)].push_back(&each);
  }
  std::vector<std::pair<Traffic, std::string>> rows;
  for (const Traffic& each : all) {
    const std::vector<const Traffic*>& peers = alike[key_of(each)];
    if (each.usual_transfer_ns || peers.size() < kFewestFolded) {
      const std::string name =
          ranks::CommunicatorName(each.pattern->communicator, each.pattern->process_group);
      rows.emplace_back(each, folds && each.usual_transfer_ns ? name + " (slow)" : name);
    } else if (&each == peers.front()) {
      rows.emplace_back(Traffic(), absl::StrCat(peers.size(), " alike"));
      for (const Traffic* peer : peers) rows.back().first.Add(*peer);
    }
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const auto& row) { return row.first.total_ns; });
  return rows;
}

struct RankFigures {
  int64_t computing_ns = 0;
  int64_t collectives = 0;
  int64_t total_ns = 0;
  int64_t wait_ns = 0;
  int64_t exposed_ns = 0;
  int64_t matched = 0;
  int64_t came_last = 0;
};

std::vector<RankFigures> FiguresOf(const Meetings& meetings) {
  std::vector<RankFigures> all;
  for (const Member& member : meetings.members()) {
    RankFigures own{.computing_ns = member.computing_ns};
    meetings.ForEachOf(all.size(), [&](const Attendance& each) {
      ++own.collectives;
      own.total_ns += each.exchange.time.duration_ns();
      own.wait_ns += each.wait_ns.value_or(0);
      own.exposed_ns += each.exchange.exposed_ns;
      own.matched += each.wait_ns ? 1 : 0;
      own.came_last += each.came_last() ? 1 : 0;
    });
    all.push_back(own);
  }
  return all;
}

std::vector<std::vector<size_t>> GroupsOf(const std::vector<RankFigures>& figures) {
  std::vector<std::vector<double>> times;
  times.reserve(figures.size());
  for (const RankFigures& own : figures) {
    times.push_back({1.0 * own.computing_ns, 1.0 * own.total_ns, 1.0 * own.wait_ns});
  }
  return ranks::GroupAlike(times);
}

}  // namespace

Table NcclSummary(const SharedMeetings& meetings, const ReportOptions& options) {
  Table table{.columns = {{"Time", "Time (%)", "time_percent", Kind::kPercent, 4, 1},
                          {"Total", "Total Time (ns)", "total_ns", Kind::kDuration},
                          {"Count", "Count", "count", Kind::kNumber},
                          {"Wait", "Wait (ns)", "wait_ns", Kind::kDuration},
                          {"Transfer", "Transfer (ns)", "transfer_ns", Kind::kDuration},
                          {"Exposed", "Exposed (ns)", "exposed_ns", Kind::kDuration},
                          {"Size", "Size (MB)", "bytes", Kind::kBytes, 0, 6},
                          {"Alg GB/s", "Algorithm Bandwidth (GB/s)",
                           "algorithm_gigabytes_per_second", Kind::kNumber, 5, 3},
                          {"Bus GB/s", "Bus Bandwidth (GB/s)", "bus_gigabytes_per_second",
                           Kind::kNumber, 2, 3},
                          {"Operation", "Operation", "operation"},
                          {"Ranks", "Ranks", "ranks", Kind::kNumber, 6},
                          {"Communicator", "Communicator", "communicator", Kind::kText, 1},
                          {"", "Communicator ID", "communicator_id"},
                          {"", "Algorithm", "algorithm"},
                          {"", "Protocol", "protocol"},
                          {"Method", "", "", Kind::kText, 7},
                          {"Line", "Line", "line", Kind::kName, 3},
                          {"", "Ranks Read", "ranks_read", Kind::kNumber},
                          {"", "Instances", "instances", Kind::kNumber},
                          {"", "Calls", "calls", Kind::kNumber},
                          {"", "Matched", "matched", Kind::kNumber}}};
  const std::vector<Traffic> all = SumUpTraffic(*meetings);
  const std::vector<Traffic> shown = options.folds_rows ? WithoutUnevenSizes(all) : all;
  double all_ns = 0;
  bool lacks_waits = false;
  for (const Traffic& each : shown) {
    all_ns += static_cast<double>(each.total_ns);
    lacks_waits = lacks_waits || (each.matched == 0 && each.bytes != ranks::kUnknown);
  }
  for (const auto& [each, communicator] : Named(shown, options.folds_rows)) {
    table.rows.push_back(RowOf(each, communicator, all_ns));
  }
  if (table.empty()) return {.columns = table.columns, .notes = {kNoCollectives}};
  table.notes = {absl::StrCat(
      meetings->members().size() > 1 ? "Counts and times are means over the ranks of a row. " : "",
      "Exposed is what no computing kernel hides.",
      lacks_waits ? " Where the wait is unknown, the bandwidth is a lower bound." : "")};
  if (shown.size() < all.size())
    table.notes.emplace_back(
        "All-to-alls of many sizes share a row with their mean size. --all shows each.");
  for (const std::string& note : meetings->Notes()) table.notes.push_back(note);
  KeepFirstRows(options, table);
  return table;
}

Table NcclTrace(const SharedMeetings& meetings, const ReportOptions& /*options*/) {
  Table table{.columns = {{"Rank", "Rank", "rank", Kind::kId},
                          {"", "PID", "pid", Kind::kId},
                          {"", "Device", "device", Kind::kId},
                          {"Start", "Start (ns)", "start_ns", Kind::kTime},
                          {"Duration", "Duration (ns)", "duration_ns", Kind::kDuration},
                          {"Wait", "Wait (ns)", "wait_ns", Kind::kDuration},
                          {"Exposed", "Exposed (ns)", "exposed_ns", Kind::kDuration, 2},
                          {"Size", "Size (MB)", "bytes", Kind::kBytes, 0, 6},
                          {"Operation", "Operation", "operation"},
                          {"Communicator", "Communicator", "communicator", Kind::kText, 1},
                          {"", "Communicator ID", "communicator_id"},
                          {"", "Ranks", "ranks", Kind::kNumber},
                          {"Sequence", "Sequence", "sequence", Kind::kId, 3},
                          {"Replay", "Replay", "replay", Kind::kId, 4},
                          {"From", "From", "from_rank", Kind::kId, 5},
                          {"To", "To", "to_rank", Kind::kId, 5},
                          {"", "Algorithm", "algorithm"},
                          {"", "Protocol", "protocol"},
                          {"Line", "Line", "line", Kind::kName}},
              .notes = meetings->Notes()};
  bool has_any = false;
  for (size_t i = 0; i < meetings->members().size() && !has_any; ++i) {
    meetings->ForEachOf(i, [&](const Attendance&) { has_any = true; });
  }
  if (!has_any) return {.columns = table.columns, .notes = {kNoCollectives}};
  table.stream = [meetings](const RowVisitor& visit) {
    for (size_t i = 0; i < meetings->members().size(); ++i) {
      const Member& member = meetings->members()[i];
      meetings->ForEachOf(i, [&](const Attendance& each) {
        const auto& [exchange, pattern] = std::tie(each.exchange, each.pattern);
        visit({Maybe<int64_t>(member.rank), Count(member.pid), Count(member.device),
               exchange.time.start_ns + meetings->ShiftOf(i), exchange.time.duration_ns(),
               Maybe(each.wait_ns), exchange.exposed_ns, Known(exchange.bytes), pattern.operation,
               Given(ranks::CommunicatorName(pattern.communicator, pattern.process_group)),
               CommunicatorId(pattern), Known(pattern.ranks), Known(exchange.sequence),
               If(pattern.is_of_graph, exchange.replay), Known(pattern.source),
               Known(pattern.destination), Given(pattern.algorithm), Given(pattern.protocol),
               Given(pattern.line.place)});
      });
    }
  };
  return table;
}

Table RankSummary(const SharedMeetings& meetings, const ReportOptions& options) {
  const std::vector<Member>& members = meetings->members();
  const std::vector<RankFigures> figures = FiguresOf(*meetings);
  Table table{.columns = {{"", "Rank", "rank", Kind::kId},
                          {"", "PID", "pid", Kind::kId},
                          {"", "Device", "device", Kind::kId},
                          {"Computing", "Computing (ns)", "computing_ns", Kind::kDuration},
                          {"Collectives", "Collectives", "collectives", Kind::kNumber, 2},
                          {"Their time", "Communication (ns)", "communication_ns", Kind::kDuration},
                          {"Wait", "Wait (ns)", "wait_ns", Kind::kDuration},
                          {"Exposed", "Exposed (ns)", "exposed_ns", Kind::kDuration, 1},
                          {"Came last", "Came Last", "came_last", Kind::kNumber},
                          {"", "Matched", "matched", Kind::kNumber},
                          {"", "Origin (Unix ns)", "origin_unix_ns", Kind::kId},
                          // For the Python package, which finds a rank's file by its own origin.
                          {"", "", "correction_ns", Kind::kId},
                          {"Ranks", "", "", Kind::kName}}};
  std::vector<std::vector<size_t>> groups;
  if (options.folds_rows && members.size() > ranks::kMostSingleRanks) {
    groups = GroupsOf(figures);
    table.notes = {"Ranks that behave alike share a row, with their means. --all shows each."};
  }
  for (size_t i = 0; table.notes.empty() && i < members.size(); ++i) groups.push_back({i});
  for (const std::vector<size_t>& group : groups) {
    const auto mean = [&](int64_t RankFigures::*figure) {
      int64_t sum = 0;
      for (const size_t i : group) sum += figures[i].*figure;
      return (sum + std::ssize(group) / 2) / std::ssize(group);
    };
    std::vector<uint32_t> numbers;
    for (const size_t i : group) {
      if (members[i].rank) numbers.push_back(*members[i].rank);
    }
    const Member& first = members[group.front()];
    const bool communicates = mean(&RankFigures::collectives) > 0;
    const bool is_matched = mean(&RankFigures::matched) > 0;
    const int64_t origin_ns = members.front().origin_unix_ns + meetings->ShiftOf(group.front());
    table.rows.push_back(
        {Maybe<int64_t>(first.rank), Count(first.pid), Count(first.device),
         mean(&RankFigures::computing_ns), If(communicates, mean(&RankFigures::collectives)),
         If(communicates, mean(&RankFigures::total_ns)),
         If(is_matched, mean(&RankFigures::wait_ns)),
         If(communicates, mean(&RankFigures::exposed_ns)),
         If(is_matched, mean(&RankFigures::came_last)), mean(&RankFigures::matched), origin_ns,
         origin_ns - first.origin_unix_ns, numbers.empty() ? NameOf(first) : RanksText(numbers)});
  }
  return table;
}

std::optional<uint32_t> TypicalRank(const Meetings& meetings) {
  if (meetings.members().empty()) return std::nullopt;
  return meetings.members()[GroupsOf(FiguresOf(meetings)).front().front()].rank;
}

}  // namespace klt::viewer
