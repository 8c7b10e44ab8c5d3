#include "cupti_agent/counters/passes/rerun_passes.h"

#include <utility>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {

void RerunPasses::BeginUnit(const Unit& unit) {
  if (runner().output().has_given_up()) return;
  const uint64_t like_it = counts_[unit.first.key]++;
  // Kernels have been chosen already.
  if (unit.is_group &&
      ((like_it > 0 && !options().every_launch) || chosen_count_ == options().launch_count)) {
    return;
  }
  const int64_t start_ns = NowNs();
  try {
    const PassFolder& folder = folder_ ? *folder_ : folder_.emplace();
    const uint64_t id = Mix(unit.first.key, like_it);
    Chosen& chosen =
        chosen_.emplace(Chosen{.id = id, .order = chosen_count_++, .earlier = folder.Load(id)});
    found_entries_ += chosen.earlier ? 1 : 0;
    runner().NoteOwnTime(start_ns);
    if (!is_last_run_) BeginPass(unit, chosen, folder);
  } catch (const Failure& failure) {
    runner().output().GiveUp(failure);
  }
}

void RerunPasses::BeginPass(const Unit& unit, Chosen& chosen, const PassFolder& folder) {
  if (!runner().Prepare(unit.first.context)) return;
  folder.AskForPasses(runner().passes() + (unit.is_group ? 0 : 1));
  chosen.measurement = runner().NewMeasurement(1, unit.is_group);
  if (!unit.is_group && !chosen.earlier) {
    runner().BeginTrial(unit.first.context);
    return;
  }
  if (chosen.earlier) {
    const RangeProfiler::Progress& earlier = chosen.earlier->progress;
    if (earlier.is_complete() || earlier.taken.size() != runner().passes() ||
        chosen.earlier->counters.device != chosen.measurement.device) {
      return;
    }
    chosen.measurement.passes.taken = earlier.taken;
    chosen.measurement.passes.counter_data = earlier.counter_data;
  }
  runner().Begin(chosen.measurement);
}

void RerunPasses::EndUnit(const Unit& unit, bool is_whole) {
  if (!chosen_) return;
  Chosen& chosen = *chosen_;
  const bool matches = is_whole && (!chosen.earlier || chosen.earlier->signature == unit.signature);
  if (!matches) runner().Abandon();
  if (runner().is_in_trial()) {
    const size_t passes = runner().EndTrial() ? runner().passes() : 0;
    if (is_whole)
      Store(unit, chosen, {.taken = std::vector<bool>(passes)},
            {.device = chosen.measurement.device});
  } else if (runner().is_open()) {
    EndPass(unit, chosen);
  } else if (is_last_run_ && chosen.earlier && chosen.earlier->is_skipped()) {
    runner().output().NoteWaitingKernel(unit.name);
  } else if (is_last_run_) {
    const bool has_values = matches && chosen.earlier && chosen.earlier->counters.passes > 0;
    if (!has_values || chosen.earlier->counters.missing_passes > 0) {
      unmatched_.insert(unit.is_group ? unit.name : FunctionName(unit.name));
    }
    if (has_values) {
      order_differs_ |= chosen.earlier->order != chosen.order;
      FileUnder(unit, std::move(chosen.earlier->counters));
    }
  }
  chosen_.reset();
}

void RerunPasses::EndPass(const Unit& unit, Chosen& chosen) {
  if (!runner().End()) return Store(unit, chosen, {}, {});
  const std::optional<CountersEvent> counters = runner().Evaluate(chosen.measurement, 0);
  if (!counters) return;
  Store(unit, chosen, chosen.measurement.passes, *counters);
  FileUnder(unit, *counters);  // This run's trace is kept if no other follows.
}

void RerunPasses::Store(const Unit& unit, const Chosen& chosen,
                        const RangeProfiler::Progress& progress, const CountersEvent& counters) {
  const uint64_t order = chosen.earlier ? chosen.earlier->order : chosen.order;
  try {
    if (folder_) folder_->Store(chosen.id, {unit.signature, order, progress, counters});
  } catch (const Failure& failure) {
    runner().output().GiveUp(failure);
  }
}

void RerunPasses::FileUnder(const Unit& unit, CountersEvent counters) {
  unit.Label(counters);
  counters.method = CounterMethod::kApplicationRuns;
  counters.cache = CacheState::kWarm;
  counters.ran_apart = true;
  runner().output().Write(std::move(counters));
}

std::vector<Notice> RerunPasses::Conclude() {
  if (const std::optional<Notice> none = ExplainNoGroup()) return {*none};
  if (!is_last_run_ || !folder_) return {};
  std::vector<std::string> differences;
  if (!unmatched_.empty()) {
    differences.push_back("Some runs lacked, or gave no pass of: " + ListSome(unmatched_) +
                          "; what the others gathered is kept, marked partial.");
  }
  if (const size_t entries = folder_->CountEntries(); entries > found_entries_) {
    differences.push_back("The last run lacked " + std::to_string(entries - found_entries_) +
                          " of the launches that earlier ones measured.");
  }
  if (order_differs_) differences.emplace_back("The launches came in another order.");
  if (differences.empty()) return {};
  return {{notice::kRunsDiffer,
           "the program's runs differed. " + Join(differences, " ") +
               " Fix its seeds and inputs and turn autotuning off, or use kernel replay."}};
}

}  // namespace klt::agent
