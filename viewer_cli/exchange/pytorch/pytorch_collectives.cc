#include "viewer_cli/exchange/pytorch/pytorch_collectives.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <vector>

#include "common/base/text.h"
#include "proto/slice_kinds.h"
#include "viewer_cli/model/collectives.h"

namespace klt::viewer {
namespace {

using json::Json;
using json::Member;
using json::Text;

constexpr std::string_view kOperator = "record_param_comms";
constexpr std::string_view kAnnotation = "nccl:";

std::optional<uint64_t> CountIn(const Json& value) {
  const std::optional<int64_t> number = json::IntegerOf(value);
  return number >= 0 ? std::optional<uint64_t>(*number) : std::nullopt;
}

// Of PyTorch's name for a type, such as "BFloat16", or C++'s, such as "long int".
std::optional<uint64_t> BytesOf(std::optional<uint64_t> elements, const std::string& type) {
  constexpr auto kSizes = std::to_array<std::pair<const char*, uint64_t>>({{"complexdouble", 16},
                                                                           {"complex<double", 16},
                                                                           {"complexhalf", 4},
                                                                           {"complex", 8},
                                                                           {"float8", 1},
                                                                           {"float4", 1},
                                                                           {"16", 2},
                                                                           {"half", 2},
                                                                           {"short", 2},
                                                                           {"double", 8},
                                                                           {"long", 8},
                                                                           {"64", 8},
                                                                           {"char", 1},
                                                                           {"byte", 1},
                                                                           {"bool", 1},
                                                                           {"int8", 1},
                                                                           {"float", 4},
                                                                           {"int", 4}});
  const std::string lower = absl::AsciiStrToLower(type);
  for (const auto& [word, size] : kSizes) {
    if (elements && absl::StrContains(lower, word)) return *elements * size;
  }
  return std::nullopt;
}

std::optional<uint64_t> ElementsOf(const Json& sizes) {
  if (!sizes.is_array()) return std::nullopt;
  uint64_t elements = 1;
  for (const Json& size : sizes) elements *= CountIn(size).value_or(0);
  return elements;
}

std::string NameOf(const std::string& group) { return group.substr(0, group.find(' ')); }

// FNV-1a, which is the same in every build.
uint64_t HashOf(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : text) hash = (hash ^ static_cast<uint8_t>(letter)) * 0x100000001b3;
  return hash;
}

}  // namespace

PytorchCollectives::Facts PytorchCollectives::Describe(const Json& arguments) {
  const std::string& name = Text(arguments, "Collective name");
  Facts facts{.operation = name == "barrier" ? "AllReduce" : OperationIn(name),
              .ranks = CountIn(Member(arguments, "Group size")),
              .rank = CountIn(Member(arguments, "Rank")),
              .sequence = CountIn(Member(arguments, "Seq"))};
  facts.bytes = BytesOf(std::max(CountIn(Member(arguments, "In msg nelems")),
                                 CountIn(Member(arguments, "Out msg nelems"))),
                        Text(arguments, "dtype"));
  if (facts.operation == "Send" || facts.operation == "Recv") {
    facts.peer = CountIn(Member(arguments, facts.operation == "Send" ? "Dst Rank" : "Src Rank"));
    facts.rank.reset();      // It is the peer's here.
    facts.sequence.reset();  // It counts the messages to all peers together.
  }
  // Groups that were split off together may have one name.
  const std::string& group = Text(arguments, "Process Group Name");
  if (!group.empty()) facts.group = group + " " + Text(arguments, "Process Group Ranks");
  return facts;
}

void PytorchCollectives::NoteRange(const RangeEvent& range, const Json& arguments) {
  Facts facts;
  if (range.name == kOperator) {
    facts = Describe(arguments);
    if (facts.rank) own_ranks_[{range.thread, NameOf(facts.group)}] = *facts.rank;
  } else if (range.name.starts_with(kAnnotation)) {
    facts = {.operation = OperationIn(range.name), .is_annotation = true};
    // The input of these is one rank's part, and the number of ranks is not known.
    if (facts.operation != "AllGather" && facts.operation != "Gather") {
      facts.bytes = BytesOf(ElementsOf(json::Element(Member(arguments, "Input Dims"), 0)),
                            json::TextOf(json::Element(Member(arguments, "Input type"), 0)));
    }
  }
  if (facts.operation.empty()) return;
  ranges_[{range.thread, range.time.start_ns, range.time.end_ns, facts.is_annotation}] = facts;
}

void PytorchCollectives::NoteKernel(const KernelEvent& kernel, const Json& arguments) {
  if (!arguments.contains("Collective name")) return;
  Facts facts = Describe(arguments);
  if (!facts.operation.empty())
    kernels_[{kernel.work.correlation, kernel.work.time.start_ns}] = std::move(facts);
}

void PytorchCollectives::AddSlices(std::optional<int64_t> job_rank, ImportedProcess& process) {
  if (ranges_.empty() && kernels_.empty()) return;
  std::map<uint64_t, const Facts*> launches;  // By correlation.
  for (const KernelEvent& kernel : process.kernels) {
    if (!absl::StrContains(std::string(kernel.name.substr(0, 16)), "nccl")) continue;
    const auto facts = kernels_.find({kernel.work.correlation, kernel.work.time.start_ns});
    launches[kernel.work.correlation] = facts != kernels_.end() ? &facts->second : nullptr;
  }
  // By thread and start. A range comes before a call.
  std::multimap<std::tuple<uint32_t, int64_t, bool>,
                std::tuple<const Facts*, int64_t, const CallEvent*>>
      events;
  for (const RangeEvent& range : process.ranges) {
    const auto facts = ranges_.find(
        {range.thread, range.time.start_ns, range.time.end_ns, range.name != kOperator});
    if (facts == ranges_.end() || (range.name != kOperator && !range.name.starts_with(kAnnotation)))
      continue;
    events.insert(
        {{range.thread, range.time.start_ns, false}, {&facts->second, range.time.end_ns, nullptr}});
  }
  for (const CallEvent& call : process.calls) {
    const auto launch = launches.find(call.correlation);
    if (launch == launches.end() || call.time == kNoTime) continue;
    events.insert({{call.thread, call.time.start_ns, true}, {launch->second, 0, &call}});
    launches.erase(launch);
  }
  std::vector<std::tuple<uint32_t, int64_t, const Facts*>> open;  // Since the last launch.
  for (const auto& [key, event] : events) {
    const auto& [facts, end_ns, call] = event;
    if (call == nullptr) {
      open.emplace_back(std::get<0>(key), end_ns, facts);
      continue;
    }
    // The calls before a graph's launch were its capture, which tells nothing of one kernel.
    if (absl::StrContains(std::string(call->name), "GraphLaunch")) {
      open.clear();
      continue;
    }
    const Facts* around = facts;
    std::map<std::string_view, std::pair<Facts, uint64_t>> batched;
    for (const auto& [thread, range_end_ns, each] : std::exchange(open, {})) {
      if (thread != call->thread) continue;
      if (range_end_ns >= call->time.start_ns) {
        if (around == nullptr || !each->is_annotation) around = each;
      } else if (each->peer) {
        // The messages of a batch have all returned when their one kernel is launched.
        auto& [sum, count] = batched.try_emplace(each->operation, *each, 0).first->second;
        if (count++ > 0 && sum.bytes) *sum.bytes += each->bytes.value_or(0);
      }
    }
    if (around != nullptr && !(around->is_annotation && !batched.empty())) {
      AddSlice(*around, 1, *call, job_rank, process);
      continue;
    }
    for (const auto& [name, sum] : batched)
      AddSlice(sum.first, sum.second, *call, job_rank, process);
  }
}

// A message names only its peer. PyTorch leaves the middle out of a long list of a group's ranks.
std::optional<uint64_t> PytorchCollectives::OwnRankIn(const Facts& facts, uint32_t thread,
                                                      std::optional<int64_t> job_rank) const {
  if (facts.rank || facts.group.empty()) return facts.rank;
  const std::string name = NameOf(facts.group);
  const std::string list = facts.group.substr(name.size());
  const std::vector<std::string_view> ranks = SplitList(list, "[], ");
  const auto own = std::ranges::find(ranks, std::to_string(job_rank.value_or(-1)));
  if (own != ranks.end() && ranks.size() == facts.ranks && !absl::StrContains(list, "..."))
    return own - ranks.begin();
  const auto noted = own_ranks_.find({thread, name});
  return noted != own_ranks_.end() ? std::optional(noted->second) : std::nullopt;
}

void PytorchCollectives::AddSlice(const Facts& facts, uint64_t operations, const CallEvent& call,
                                  std::optional<int64_t> job_rank, ImportedProcess& process) {
  std::vector<Argument> arguments;
  if (facts.bytes) arguments.push_back({slice::kBytes, ArgumentType::kBytes, *facts.bytes});
  if (!facts.group.empty()) {
    arguments.push_back({slice::kCommunicator, ArgumentType::kAddress, HashOf(facts.group)});
    arguments.push_back(
        {slice::kProcessGroup, ArgumentType::kText, 0, imported_.Keep(NameOf(facts.group))});
  }
  for (const auto& [name, value] :
       {std::pair(slice::kRanks, facts.ranks),
        {slice::kRank, OwnRankIn(facts, call.thread, job_rank)},
        {slice::kPeer, facts.peer},
        {slice::kSequence, facts.sequence},
        {slice::kOperations, operations > 1 ? std::optional(operations) : std::nullopt}}) {
    if (value) arguments.push_back({name, ArgumentType::kUnsigned, *value});
  }
  process.slices.push_back({.track = {.kind = slice::kCollective, .thread = call.thread},
                            .time = {call.time.start_ns, call.time.start_ns},
                            .name = facts.operation,
                            .arguments = imported_.Keep(std::move(arguments))});
}

}  // namespace klt::viewer
