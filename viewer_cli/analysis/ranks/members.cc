#include "viewer_cli/analysis/ranks/members.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/run/ranks.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/trace/time_axis.h"

namespace klt::viewer::ranks {
namespace {

template <typename Number>
int64_t OrUnknown(std::optional<Number> number) {
  return number && *number <= INT64_MAX ? static_cast<int64_t>(*number) : kUnknown;
}

int64_t PeerOf(const std::optional<Message>& message) { return message ? message->peer : kUnknown; }

// A recording that lacks no launch of a graph, from its capture on.
bool HasAllReplays(const Model& model, const Process& process) {
  return !model.window && !process.info.has_windows && process.lost_chunks == 0 &&
         process.counts.untimed == 0 && process.counts.counters == 0 &&
         std::ranges::all_of(process.losses, [](const auto& loss) {
           return loss.second == 0 || loss.first.find("python") != std::string::npos;
         });
}

Member Describe(const Model& model, const Place& place) {
  const Process& process = model.processes[place.process];
  Member member{.rank = process.rank,
                .job_size = JobSizeIn(process.info.environment),
                .pid = process.info.pid,
                .device = place.device,
                .clock = ClockName(process.info),
                .origin_unix_ns = model.origin_unix_ns,
                .windows = process.windows,
                .has_all_replays = HasAllReplays(model, process)};
  const auto device = process.devices.find(place.device);
  if (device == process.devices.end() || member.clock.empty()) return member;
  // CUDA's attributes for the domain, the bus and the slot of a PCI address.
  for (const uint32_t attribute : {50, 33, 34}) {
    const auto part = device->second.attributes.find(attribute);
    if (part == device->second.attributes.end()) continue;
    absl::StrAppend(&member.gpu, member.gpu.empty() ? member.clock : "", " ", part->second);
  }
  return member;
}

class Builder {
 public:
  Builder(const Model& model, const Place& place, std::vector<Interval> computing,
          const std::vector<bool>& computes_on_stream)
      : model_(model),
        counted_(place.counted),
        computes_on_stream_(computes_on_stream),
        member_(Describe(model, place)) {
    const IntervalSet busy(std::move(computing));
    open_ = Difference(counted_ != nullptr ? *counted_ : IntervalSet({{0, INT64_MAX}}), busy);
  }

  void Add(const Collective& collective, PythonSources& sources) {
    const GpuWork item = model_.work[collective.work];
    Exchange exchange{
        .time = item.time,
        .pattern = PatternOf(collective, item.stream, sources),
        .bytes = OrUnknown(collective.bytes),
        .sequence = OrUnknown(collective.sequence),
        .send_sequence = collective.sent ? OrUnknown(collective.sent->sequence) : kUnknown,
        .replay = collective.replay.value_or(0),
        .operations = static_cast<uint32_t>(collective.operations),
        .counts =
            counted_ != nullptr ? counted_->LengthIn(item.time) > 0 : model_.work.Has(item.id)};
    if (exchange.counts) {
      const Interval alone{std::max(covered_ns_, item.time.start_ns), item.time.end_ns};
      covered_ns_ = std::max(covered_ns_, item.time.end_ns);
      exchange.exposed_ns = open_.LengthIn(alone, guess_);
      const auto later =
          std::ranges::lower_bound(open_.intervals(), alone.end_ns, {}, &Interval::start_ns);
      if (exchange.exposed_ns > 0)
        exchange.hidden_tail_ns = std::max<int64_t>(alone.end_ns - later[-1].end_ns, 0);
    }
    member_.exchanges.push_back(exchange);
  }

  Member Finish(int64_t computing_ns) && {
    member_.computing_ns = computing_ns;
    member_.exchanges.Close();
    return std::move(member_);
  }

 private:
  uint32_t PatternOf(const Collective& each, uint32_t stream, PythonSources& sources) {
    const PythonSite& site = model_.python().SiteOf(each.python_stack);
    const auto [entry, is_new] = patterns_.try_emplace(
        {each.operation, each.communicator, PeerOf(each.received), PeerOf(each.sent),
         each.algorithm, each.protocol, site.line(), stream, each.replay.has_value()},
        member_.patterns.size());
    if (!is_new) return entry->second;
    // PyTorch runs the backward pass on threads of its own.
    const uint32_t call = model_.links().CallOf(each.work);
    const bool is_on_autograd =
        call != kNoEvent &&
        model_.threads[model_.calls[call].thread].name.starts_with("pt_autograd");
    member_.patterns.push_back(
        {std::string(each.operation.empty() ? "Unknown" : each.operation), each.communicator,
         std::string(each.process_group), OrUnknown(each.ranks), OrUnknown(each.rank),
         PeerOf(each.received), PeerOf(each.sent), std::string(each.algorithm),
         std::string(each.protocol), LineOf(model_, site.line(), sources), each.replay.has_value(),
         site.is_backward() || is_on_autograd, !each.replay && computes_on_stream_[stream]});
    return entry->second;
  }

  const Model& model_;
  const IntervalSet* counted_;
  const std::vector<bool>& computes_on_stream_;
  Member member_;
  IntervalSet open_;  // Counted time in which no kernel computes.
  size_t guess_ = 0;
  int64_t covered_ns_ = INT64_MIN;
  std::map<std::tuple<std::string_view, std::optional<uint64_t>, int64_t, int64_t, std::string_view,
                      std::string_view, uint32_t, uint32_t, bool>,
           uint32_t>
      patterns_;
};

}  // namespace

std::string CommunicatorName(std::optional<uint64_t> communicator, const std::string& group) {
  if (!group.empty()) return "group " + group;
  return communicator ? absl::StrFormat("%08x", *communicator >> 32) : "";
}

std::string NameOf(const Member& member) {
  return member.rank ? absl::StrCat("rank ", *member.rank)
                     : absl::StrCat("process ", member.pid, " GPU ", member.device);
}

Line LineOf(const Model& model, uint32_t frame, PythonSources& sources) {
  if (frame == 0) return {};
  const PythonFrame& facts = model.python_frames[frame];
  return {PythonPlace(model, frame), model.texts[facts.file], facts.line,
          sources.LineOf(frame).text};
}

std::vector<Place> PlacesOf(const Model& model) {
  std::vector<bool> is_used(model.streams.size());
  for (const GpuWork& item : model.work) is_used[item.stream] = true;
  std::set<std::tuple<uint32_t, uint32_t, uint32_t>> used;
  for (size_t i = 0; i < is_used.size(); ++i) {
    const Stream& stream = model.streams[i];
    if (!is_used[i]) continue;
    used.emplace(model.processes[stream.process].rank.value_or(UINT32_MAX), stream.process,
                 stream.key.device);
  }
  std::vector<Place> places;
  places.reserve(used.size());
  for (const auto& [rank, process, device] : used) places.push_back({process, device});
  return places;
}

std::vector<Member> FindMembers(const Model& model, const std::vector<Collective>& collectives,
                                const std::vector<Place>& places) {
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, size_t> numbers;
  for (const Place& place : places)
    numbers.try_emplace({place.process, place.device}, numbers.size());
  std::vector<size_t> by_stream;
  for (const Stream& stream : model.streams) {
    const auto found = numbers.find({stream.process, stream.key.device});
    by_stream.push_back(found != numbers.end() ? found->second : SIZE_MAX);
  }
  const std::vector<bool> communicates = FindCommunicationKernels(model);
  std::vector<bool> computes_on_stream(model.streams.size());
  // A kernel that a filter leaves out still hides what runs beside it.
  std::vector<std::vector<Interval>> computing(places.size());
  std::vector<int64_t> computing_ns(places.size());
  std::vector<int64_t> covered_ns(places.size(), INT64_MIN);
  for (const GpuWork& item : model.work.WithAllSelected()) {
    const size_t i = by_stream[item.stream];
    if (i == SIZE_MAX || !item.is_kernel || communicates[item.detail] ||
        item.timing == Timing::kUntimed) {
      continue;
    }
    computes_on_stream[item.stream] = true;
    if (!collectives.empty()) AppendMerged(item.time, computing[i]);
    if (!model.work.Has(item.id)) continue;
    const Interval more{std::max(covered_ns[i], item.time.start_ns), item.time.end_ns};
    computing_ns[i] += places[i].counted != nullptr ? places[i].counted->LengthIn(more)
                                                    : std::max<int64_t>(more.duration_ns(), 0);
    covered_ns[i] = std::max(covered_ns[i], item.time.end_ns);
  }
  std::vector<Builder> builders;
  builders.reserve(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    builders.emplace_back(model, places[i], std::move(computing[i]), computes_on_stream);
  }
  PythonSources sources(model);
  for (const Collective& each : collectives) {
    const size_t i = each.work != kNoEvent ? by_stream[model.work[each.work].stream] : SIZE_MAX;
    if (i != SIZE_MAX) builders[i].Add(each, sources);
  }
  std::vector<Member> members;
  members.reserve(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    members.push_back(std::move(builders[i]).Finish(computing_ns[i]));
  }
  return members;
}

}  // namespace klt::viewer::ranks
