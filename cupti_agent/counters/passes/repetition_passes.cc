#include "cupti_agent/counters/passes/repetition_passes.h"

#include <utility>

#include "common/base/text.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

// The first loads its code, and the second gives true times.
constexpr uint64_t kTracedRepetitions = 2;
constexpr size_t kMostGroups = 4096;
// A wasted pass costs a third of a second.
constexpr uint32_t kMostWastedPasses = 32;

}  // namespace

// A pass must begin before the range has shown which group it is.
RepetitionPasses::Group* RepetitionPasses::Guess(const Unit& unit) {
  const auto find = [&](uint64_t signature) -> Group* {
    const auto found = groups_.find(signature);
    return found != groups_.end() ? &found->second : nullptr;
  };
  const Group* latest = find(latest_signature_);
  Group* usual = latest != nullptr ? find(latest->successor) : nullptr;
  if (usual != nullptr && usual->traced.first.key == unit.first.key) return usual;
  const auto alike = latest_by_first_key_.find(unit.first.key);
  return alike != latest_by_first_key_.end() ? find(alike->second) : nullptr;
}

void RepetitionPasses::BeginUnit(const Unit& unit) {
  Group* group = Guess(unit);
  if (group == nullptr || group->is_closed || group->sightings < kTracedRepetitions) return;
  if (!group->measurement && begun_ == options().launch_count) return;
  if (!runner().Prepare(unit.first.context)) return;
  if (!group->measurement && unfinished_ < runner().most_ranges()) StartMeasuring(*group);
  if (group->measurement && runner().Begin(*group->measurement)) in_pass_ = group;
}

void RepetitionPasses::StartMeasuring(Group& group) {
  group.measurement = runner().NewMeasurement(1, /*is_group=*/true);
  ++begun_;
  ++unfinished_;
  std::string& name = group.traced.name;
  if (const uint32_t count = ++name_counts_[name]; count > 1) name += " #" + std::to_string(count);
  const uint32_t turns = runner().passes() + (group.measurement->check ? 1 : 0);
  if (!quiet_) Say("counters of " + name + " need " + std::to_string(turns) + " repetitions");
}

void RepetitionPasses::EndUnit(const Unit& unit, bool is_whole) {
  Group* group = std::exchange(in_pass_, nullptr);
  if (group != nullptr) {
    if (is_whole && group->traced.signature == unit.signature) {
      if (!runner().End()) GiveUp(*group);
    } else {
      runner().Abandon();
      ++group->wasted_passes;
    }
    const bool is_complete = group->measurement && group->measurement->is_complete();
    if (is_complete || group->wasted_passes == kMostWastedPasses) {
      const int64_t start_ns = NowNs();
      Close(*group);
      if (unfinished_ == 0) runner().Release();
      runner().NoteOwnTime(start_ns);
    }
  }
  if (is_whole) NoteSighting(unit, /*was_traced=*/group == nullptr);
}

void RepetitionPasses::NoteSighting(const Unit& unit, bool was_traced) {
  if (groups_.size() >= kMostGroups + begun_ || latest_by_first_key_.size() >= kMostGroups) {
    std::erase_if(groups_, [](const auto& entry) {
      return !entry.second.measurement && !entry.second.is_closed;
    });
    latest_by_first_key_.clear();
  }
  if (const auto latest = groups_.find(latest_signature_); latest != groups_.end()) {
    latest->second.successor = unit.signature;
  }
  latest_signature_ = latest_by_first_key_[unit.first.key] = unit.signature;
  Group& group = groups_[unit.signature];
  if (group.measurement || group.is_closed || !was_traced) return;
  group.traced = unit;
  ++group.sightings;
}

void RepetitionPasses::GiveUp(Group& group) {
  runner().output().NoteWaitingKernel(group.traced.name);
  group.measurement.reset();
  group.is_closed = true;
  --unfinished_;
}

void RepetitionPasses::Close(Group& group) {
  const std::optional<Measurement> measurement = std::exchange(group.measurement, std::nullopt);
  if (!measurement) return;
  group.is_closed = true;
  --unfinished_;
  if (!measurement->passes.is_complete()) partial_.insert(group.traced.name);
  if (std::optional<CountersEvent> counters = runner().Evaluate(*measurement, 0)) {
    group.traced.Label(*counters);
    counters->method = CounterMethod::kRepetitions;
    runner().output().Write(*std::move(counters));
  }
}

std::vector<Notice> RepetitionPasses::Conclude() {
  std::set<std::string> rare;
  for (auto& [signature, group] : groups_) {
    Close(group);
    if (!group.is_closed && group.sightings > 0) rare.insert(group.traced.name);
  }
  if (runner().output().has_given_up()) return {};
  if (const std::optional<Notice> none = ExplainNoGroup()) return {*none};
  const std::string fix = " Run the program for longer, or use --replay-mode app-range.";
  std::vector<Notice> notices;
  if (!partial_.empty()) {
    notices.push_back(
        {notice::kPassesMissing,
         "too few like repetitions came for all the counters of: " + ListSome(partial_) +
             ". What was gathered is kept, marked partial." + fix});
  }
  if (!rare.empty() && begun_ != options().launch_count) {
    notices.push_back(
        {notice::kNoRepetition,
         std::string(begun_ == 0 ? "no counters were taken" : "some have no counters") +
             ", since they did not come 3 times with the same kernels and shapes: " +
             ListSome(rare) + "." + fix});
  }
  return notices;
}

}  // namespace klt::agent
