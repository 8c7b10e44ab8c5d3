// Finding the step among launches, and cutting it into the windows that passes measure.
#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "cupti_agent/counters/passes/launch_history.h"
#include "cupti_agent/counters/passes/step_job.h"

namespace klt::agent {
namespace {

using testing::_;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using testing::Pair;

using Kernels = std::vector<uint64_t>;
// After how many launches a loop was reported, and its length.
using Reports = std::vector<std::pair<size_t, size_t>>;

constexpr size_t kLongestStep = LaunchHistory::kLongestStep;

Kernels Distinct(size_t count, uint64_t first = 0) {
  Kernels kernels(count);
  std::iota(kernels.begin(), kernels.end(), first);
  return kernels;
}

Kernels Joined(const std::vector<Kernels>& parts) {
  Kernels all;
  for (const Kernels& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Kernels Repeated(const Kernels& body, size_t times) { return Joined(std::vector(times, body)); }

Reports LoopsIn(const Kernels& kernels) {
  LaunchHistory history;
  Reports reports;
  for (const uint64_t kernel : kernels) {
    history.Add({.key = Mix(0, kernel)});
    if (const auto length = history.FindLoop()) reports.emplace_back(history.count(), *length);
  }
  return reports;
}

// As the manual has it: 3 times, or up to 8 for a short loop.
size_t RoundsNeeded(size_t length) { return std::clamp<size_t>((255 + length) / length, 3, 8); }

bool NaiveHasLooped(const Kernels& kernels, size_t end, size_t length) {
  const size_t span = RoundsNeeded(length) * length;
  if (span > end) return false;
  for (size_t i = end - span; i + length < end; ++i) {
    if (kernels[i] != kernels[i + length]) return false;
  }
  return true;
}

size_t NaivePeriod(const Kernels& body) {
  for (size_t period = 1;; ++period) {
    if (body.size() % period == 0 && std::equal(body.begin() + period, body.end(), body.begin())) {
      return period;
    }
  }
}

class StepDetection : public testing::Test {
 protected:
  size_t Below(size_t limit) { return random_() % limit; }

  // Loops within loops, of so few kernels that no launch need be unique.
  Kernels RandomBody(int depth) {
    if (depth == 0) return {Below(3)};
    std::vector<Kernels> parts(1 + Below(3));
    for (Kernels& part : parts)
      part = Repeated(RandomBody(depth - 1), Below(2) == 0 ? 1 : 1 + Below(12));
    return Joined(parts);
  }

 private:
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): the same cases each time.
};

TEST_F(StepDetection, NeedsMoreRoundsOfAShortLoopAndReportsEachRoundOnce) {
  for (const auto& [length, rounds] :
       {std::pair<size_t, size_t>{1, 8}, {32, 8}, {50, 6}, {85, 4}, {86, 3}, {5000, 3}}) {
    const size_t first = 7 + rounds * length;
    EXPECT_THAT(LoopsIn(Joined({Distinct(7, 1'000'000), Repeated(Distinct(length), rounds + 1)})),
                ElementsAre(Pair(first, length), Pair(first + length, length)));
  }
}

TEST_F(StepDetection, FindsNothingInWorkThatNeverRepeatsOrChangesEachTime) {
  EXPECT_THAT(LoopsIn(Distinct(5000)), IsEmpty());
  std::vector<Kernels> steps(30);
  for (uint64_t step = 0; step < 30; ++step) steps[step] = Joined({Distinct(99), {100 + step}});
  EXPECT_THAT(LoopsIn(Joined(steps)), IsEmpty());
}

TEST_F(StepDetection, FindsTheLayersAndThenTheStepAroundThem) {
  const Kernels step = Joined({{100}, Repeated(Distinct(10), 12), {101}});
  const Reports reports = LoopsIn(Repeated(step, 4));
  EXPECT_THAT(reports.at(0), Pair(81, 10));
  EXPECT_THAT(reports, testing::Contains(Pair(_, step.size())));
}

TEST_F(StepDetection, ReportsOnlyTrueLoopsAndMissesNoStepOfRandomPrograms) {
  for (int program = 0; program < 300; ++program) {
    const Kernels start = RandomBody(2);
    const Kernels body = RandomBody(1 + program % 3);
    const size_t period = NaivePeriod(body);
    // It is seen at the latest in the round after those that are needed.
    const size_t rounds = RoundsNeeded(period) + 1;
    const Kernels kernels =
        Joined({start, Repeated(Kernels(body.begin(), body.begin() + period), rounds)});
    const Reports reports = LoopsIn(kernels);
    for (const auto& [end, length] : reports) {
      ASSERT_TRUE(NaiveHasLooped(kernels, end, length)) << program << ": " << length;
    }
    EXPECT_THAT(reports, testing::Contains(Pair(_, period))) << program;
  }
}

TEST_F(StepDetection, FindsTheLongestStepAfterTheHistoryHasWrappedAndNoLongerOne) {
  const Kernels before = Distinct(2 * kLongestStep + 5, 1'000'000);
  EXPECT_THAT(LoopsIn(Joined({before, Repeated(Distinct(kLongestStep), 4)})),
              testing::Contains(Pair(_, kLongestStep)));
  EXPECT_THAT(LoopsIn(Repeated(Distinct(kLongestStep + 1), 4)), IsEmpty());
}

TEST_F(StepDetection, KeepsTheLatestLaunchesAndHashesThemAlikeAnywhere) {
  LaunchHistory history;
  const auto add = [&](const Kernels& kernels) {
    for (const uint64_t kernel : kernels) history.Add({.key = Mix(0, kernel), .launch = kernel});
    return history.HashOfLatest(kernels.size());
  };
  const uint64_t hash = add({1, 2, 3});
  EXPECT_NE(add({2, 1, 3}), hash);
  add(Distinct(kLongestStep));
  while (history.count() < 4 * kLongestStep - 1) add({9});
  EXPECT_EQ(add({1, 2, 3}), hash);  // Across the ends of both rings.
  history.MarkLatestUntraced();
  std::vector<std::pair<uint64_t, bool>> latest;
  for (const auto& entry : history.Latest(4))
    latest.emplace_back(entry.launch.launch, entry.is_traced);
  EXPECT_THAT(latest, ElementsAre(Pair(9, true), Pair(1, true), Pair(2, true), Pair(3, false)));
}

// c is a chosen kernel, k another kernel, g a graph and p a kernel that waits for its peers.
std::vector<Submission> StepOf(std::string_view letters) {
  using enum Submission::Kind;
  std::vector<Submission> step;
  for (const char letter : letters) {
    step.push_back({.kind = letter == 'g'   ? kGraph
                            : letter == 'p' ? kPeerKernel
                                            : kKernel,
                    .is_chosen = letter == 'c'});
  }
  return step;
}

std::vector<StepJob::Window> WindowsOf(std::string_view letters, size_t most) {
  return StepJob::CutIntoWindows(StepOf(letters), most);
}

TEST_F(StepDetection, BeginsALoopAfterItsLongestStretchWithNothingChosen) {
  const auto beginning = [](std::initializer_list<size_t> gaps) {
    std::string letters;
    for (const size_t gap : gaps) letters += "c" + std::string(gap, 'k');
    return StepJob::BestBeginning(StepOf(letters));
  };
  EXPECT_EQ(beginning({12, 30, 0}), 44);
  EXPECT_EQ(beginning({30, 12, 30}), 0);
  EXPECT_EQ(beginning({5, 0}), 0);  // Too little to be worth the delay.
  EXPECT_EQ(beginning({200, 900, 0}), 201);
  EXPECT_EQ(StepJob::BestBeginning(StepOf("cgckc")), 2);
}

TEST_F(StepDetection, CutsWindowsAtGraphsPeersAndTheLimit) {
  EXPECT_THAT(WindowsOf("kckck", 9), ElementsAre(FieldsAre(1, 4, 0, _)));
  EXPECT_THAT(WindowsOf("cgccpkc", 3),
              ElementsAre(FieldsAre(0, 1, 0, _), FieldsAre(2, 4, 0, _), FieldsAre(6, 7, 1, _)));
  EXPECT_THAT(WindowsOf("ccccc", 2),
              ElementsAre(FieldsAre(0, 2, 0, _), FieldsAre(2, 4, 1, _), FieldsAre(4, 5, 2, _)));
}

TEST_F(StepDetection, CutsAWindowAtALongStretchWithNothingChosen) {
  EXPECT_THAT(WindowsOf("c" + std::string(101, 'k') + "ckc", 999),
              ElementsAre(FieldsAre(0, 1, 0, _), FieldsAre(102, 105, 0, _)));
}

TEST_F(StepDetection, ChoosesTheLayersNextToTheHead) {
  std::vector<Submission> step;
  for (const uint64_t kernel : Joined({{2}, Repeated({1, 2}, 99), {9}, Repeated({3, 4}, 99)})) {
    step.push_back({.key = kernel, .is_chosen = !step.empty()});
  }
  StepJob::ChooseOneOfEach(step);
  // Kernel 3 comes after 9 and after 4.
  EXPECT_EQ(std::ranges::count(step, true, &Submission::is_chosen), 6);
  EXPECT_THAT(StepJob::CutIntoWindows(step, 999), ElementsAre(FieldsAre(197, 203, 0, _)));
}

TEST_F(StepDetection, PutsEachChosenLaunchOfRandomStepsInOneWindowThatFits) {
  for (int round = 0; round < 2000; ++round) {
    std::string letters(1 + Below(40), ' ');
    for (char& letter : letters) letter = "ccckkkgp"[Below(8)];
    const size_t most = 1 + Below(10);
    SCOPED_TRACE(letters + " " + std::to_string(most));
    std::string left = letters;
    std::map<size_t, size_t> launches_by_round;
    for (const StepJob::Window& window : WindowsOf(letters, most)) {
      const size_t size = window.end - window.first;
      ASSERT_THAT(left.substr(window.first, size), testing::MatchesRegex("c|c[ck]*c"));
      ASSERT_LE(launches_by_round[window.round] += size, most);
      left.replace(window.first, size, size, '-');
    }
    ASSERT_EQ(left.find('c'), left.npos);
  }
}

}  // namespace
}  // namespace klt::agent
