#include "cupti_agent/counters/passes/step_job.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

// What a pass costs on an H100. A window also needs a few new profilers, of a third of a second
// each, and so costs as much as some hundred launches.
constexpr double kSecondsToStartAndStop = 0.02;
constexpr double kSecondsForLaunch = 0.0013;
constexpr double kSecondsForProfilers = 1;
constexpr size_t kLongestGapInWindow = 100;

// The distances to the nearest of `places` on either side, the shorter first.
std::pair<size_t, size_t> DistancesTo(const std::set<size_t>& places, size_t place) {
  const auto after = places.lower_bound(place);
  return std::minmax({after == places.end() ? SIZE_MAX : *after - place,
                      after == places.begin() ? SIZE_MAX : place - *std::prev(after)});
}

std::string Plural(uint64_t count, const char* one, const char* many) {
  return std::to_string(count) + " " + (count == 1 ? one : many);
}

}  // namespace

std::vector<StepJob::Window> StepJob::CutIntoWindows(const std::vector<Submission>& step,
                                                     size_t most) {
  std::vector<Window> windows;
  bool can_extend = false;
  for (size_t i = 0; i < step.size(); ++i) {
    if (step[i].kind != Submission::Kind::kKernel) can_extend = false;
    if (!step[i].is_chosen) continue;
    if (!can_extend || i - windows.back().first >= most ||
        i - windows.back().end > kLongestGapInWindow) {
      windows.push_back({.first = i});
    }
    windows.back().end = i + 1;
    can_extend = true;
  }
  size_t round = 0;
  size_t in_round = 0;
  for (Window& window : windows) {
    const size_t size = window.end - window.first;
    if (in_round + size > most) {
      ++round;
      in_round = 0;
    }
    in_round += size;
    window.round = round;
  }
  return windows;
}

// The rarest kernels leave the least choice, so they go first, and the others gather around them.
// For a transformer, that gives the layers next to its head.
//
// cuBLAS launches one kernel with one shape for products of several sizes. So a launch is taken to
// be distinct if it follows another kernel, and the counters then have the layer's mix of work.
void StepJob::ChooseOneOfEach(std::vector<Submission>& step) {
  std::map<uint64_t, std::vector<size_t>> places_by_key;
  for (size_t i = 0; i < step.size(); ++i) {
    const uint64_t key = Mix(Mix(0, step[(i + step.size() - 1) % step.size()].key), step[i].key);
    if (std::exchange(step[i].is_chosen, false)) places_by_key[key].push_back(i);
  }
  std::map<std::pair<size_t, size_t>, const std::vector<size_t>*> rarest_first;
  for (const auto& [key, places] : places_by_key)
    rarest_first[{places.size(), places[0]}] = &places;
  std::set<size_t> chosen;
  for (const auto& [order, places] : rarest_first) {
    const size_t nearest =
        std::ranges::min(*places, {}, [&](size_t place) { return DistancesTo(chosen, place); });
    chosen.insert(nearest);
    step[nearest].is_chosen = true;
  }
}

// After the longest gap between chosen launches. All gaps that end a window count the same, and the
// earliest is taken, since the passes begin that much later.
size_t StepJob::BestBeginning(const std::vector<Submission>& step) {
  constexpr size_t kLeastGain = 8;
  size_t gap = 0;
  size_t best = 0;
  std::optional<size_t> to_beat;
  // The first round only finds the gap that the step's end lies in.
  for (size_t i = 0; i < 2 * step.size(); ++i) {
    const Submission& launch = step[i % step.size()];
    if (!launch.is_chosen) {
      gap = launch.kind == Submission::Kind::kKernel ? gap + 1 : kLongestGapInWindow;
      continue;
    }
    const size_t before = std::min(std::exchange(gap, 0), kLongestGapInWindow);
    if (i < step.size()) continue;
    if (!to_beat) {
      to_beat = before + kLeastGain;
    } else if (before > *to_beat) {
      to_beat = before;
      best = i - step.size();
    }
  }
  return best;
}

void StepJob::Plan() {
  is_planned_ = true;
  windows_ = CutIntoWindows(step_, runner_.most_ranges());
  for (Window& window : windows_) {
    const size_t size = window.end - window.first;
    window.measurement = runner_.NewMeasurement(size, /*is_group=*/false);
    largest_window_ = std::max(largest_window_, size);
  }
  const bool is_checked = windows_.front().measurement.check.has_value();
  turns_ = runner_.passes() + (is_checked ? 1 : 0);
  chosen_ = std::ranges::count(step_, true, &Submission::is_chosen);
  if (!announces_) return;
  const size_t rounds = windows_.back().round + 1;
  Say("the step has " + Plural(step_.size(), "launch", "launches") + ". Counters" +
      (chosen_ < step_.size() ? " of " + std::to_string(chosen_) : "") + " need " +
      Plural(StepsLeft(), "more step", "more steps") + ": " +
      Plural(runner_.passes(), "pass", "passes") + (is_checked ? " and a check" : "") +
      (rounds > 1 ? ", for each of " + std::to_string(rounds) + " parts" : "") + ". That takes " +
      TimeLeft());
}

void StepJob::BeginStep() {
  LeaveStep();
  position_ = 0;
  next_window_ = first_window_;
}

void StepJob::LeaveStep() {
  if (position_ && *position_ > 0 && !has_matched_step()) ++unlike_steps_;
  Interrupt();
}

void StepJob::Interrupt() {
  runner_.Abandon();
  position_.reset();
}

bool StepJob::IsInRound(size_t window) const {
  return window < windows_.size() && windows_[window].round == windows_[first_window_].round;
}

bool StepJob::OnLaunch(const Submission& launch) {
  if (!position_) return false;
  const size_t position = *position_;
  if (position == step_.size() || step_[position].key != launch.key) {
    if (position == 0) ++unlike_steps_;
    LeaveStep();
    return false;
  }
  position_ = position + 1;
  if (!is_planned_ && step_[position].is_chosen && runner_.Prepare(launch.context)) Plan();
  if (runner_.is_open()) return true;
  if (!IsInRound(next_window_) || windows_[next_window_].first != position) return false;
  return BeginPass(launch, windows_[next_window_++]);
}

bool StepJob::BeginPass(const Submission& launch, Window& window) {
  if (window.measurement.is_complete() || !runner_.Prepare(launch.context)) return false;
  if (step_.size() > 1) {
    runner_.status().Show("counting " + Plural(chosen_, "launch", "launches") + ": " +
                          Plural(StepsLeft(), "more step", "more steps") + ", " + TimeLeft());
  }
  if (runner_.Begin(window.measurement, largest_window_)) return true;
  runner_.status().Clear();
  return false;
}

bool StepJob::AfterLaunch(bool succeeded) {
  const bool has_ended = runner_.AwaitWork();
  if (!succeeded || !has_ended) {
    LeaveStep();
  } else if (position_ == windows_[next_window_ - 1].end) {
    runner_.End();
  }
  return has_ended;
}

bool StepJob::IsRoundComplete() const {
  for (size_t i = first_window_; IsInRound(i); ++i) {
    if (!windows_[i].measurement.is_complete()) return false;
  }
  return first_window_ < windows_.size();
}

std::vector<StepJob::Result> StepJob::TakeResults(bool is_last_call) {
  std::vector<Result> results;
  if (!is_last_call && !IsRoundComplete()) return results;
  size_t next = first_window_;
  for (; IsInRound(next); ++next) {
    Window& window = windows_[next];
    for (size_t i = window.first; i < window.end; ++i) {
      const Submission& launch = step_[i];
      if (!launch.is_chosen) continue;
      std::optional<CountersEvent> counters =
          runner_.Evaluate(window.measurement, i - window.first);
      if (!counters) break;
      counters->correlation = launch.correlation;
      counters->launch = launch.launch;
      counters->kernel_name = launch.symbol;
      counters->method = CounterMethod::kSteps;
      results.emplace_back(launch.key, *std::move(counters));
    }
    window.measurement = {};
  }
  first_window_ = next_window_ = next;
  return results;
}

uint32_t StepJob::StepsLeft() const {
  if (first_window_ == windows_.size()) return 0;
  uint32_t fewest_taken = turns_;
  for (size_t i = first_window_; IsInRound(i); ++i) {
    fewest_taken = std::min(fewest_taken, windows_[i].measurement.passes.passes_taken());
  }
  return (windows_.back().round - windows_[first_window_].round + 1) * turns_ - fewest_taken;
}

std::string StepJob::TimeLeft() const {
  double seconds = 0;
  for (size_t i = first_window_; i < windows_.size(); ++i) {
    const Window& window = windows_[i];
    const double each =
        kSecondsToStartAndStop + kSecondsForLaunch * static_cast<double>(window.end - window.first);
    const uint32_t left = turns_ - window.measurement.passes.passes_taken();
    seconds += (each + kSecondsForProfilers / turns_) * left;
  }
  return "about " + std::to_string(std::max(1L, std::lround(std::ceil(seconds)))) + " s";
}

std::string StepJob::ExplainShortfall() const {
  const std::string step = "a step of " + Plural(step_.size(), "launch", "launches");
  if (!is_planned_) return step + " did not come again once it had been traced.";
  // The last check is not needed for the values.
  const uint32_t checks = turns_ - runner_.passes();
  if (StepsLeft() <= checks) return "";
  std::string text =
      step + " came " + Plural(StepsLeft(), "time", "times") + " too few for all of its counters.";
  if (unlike_steps_ > 0) {
    text += " " + Plural(unlike_steps_, "step was", "steps were") +
            " passed over for having other kernels or shapes.";
  }
  return text;
}

}  // namespace klt::agent
