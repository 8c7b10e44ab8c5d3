// How events are held, sorted and worked on in parallel, each against a plain version.
#include <gtest/gtest.h>

#include <atomic>
#include <numeric>
#include <random>

#include "viewer_cli/model/statistics.h"
#include "viewer_cli/trace/event_runs.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {
namespace {

// Of any number of bytes, so that blocks differ in their widths.
uint64_t AnyWidth(std::mt19937_64& random, int most_bits) {
  return most_bits == 0 ? 0 : random() >> (64 - 1 - random() % most_bits);
}

TEST(Packed, GivesBackEveryFieldOfEveryRow) {
  std::mt19937_64 random(1);
  for (const size_t count :
       {size_t{1}, size_t{5}, kBlockRows, kBlockRows + 1, 40 * kBlockRows - 3}) {
    std::vector<GpuWork> plain;
    Packed<GpuWork> pushed;
    for (size_t i = 0; i < count; ++i) {
      const int bits = static_cast<int>(i / kBlockRows * 7 % 61);
      const auto start_ns = static_cast<int64_t>(AnyWidth(random, bits)) - 100;
      plain.push_back({{start_ns, start_ns + static_cast<int64_t>(AnyWidth(random, bits))},
                       UINT64_MAX - AnyWidth(random, bits == 0 ? 0 : 64),
                       static_cast<uint32_t>(AnyWidth(random, bits / 2)),
                       static_cast<uint32_t>(i),
                       7,
                       random() % 2 == 0,
                       static_cast<Timing>(random() % 3)});
      pushed.push_back(plain.back());
      ASSERT_EQ(pushed.back().correlation, plain.back().correlation);
    }
    const Packed<GpuWork> whole(plain);
    const EventList<GpuWork> list(std::move(pushed));
    ASSERT_EQ(list.count(), count);
    for (GpuWork event : list) {
      ASSERT_TRUE(event.Fields() == plain[event.id].Fields()) << event.id;
      ASSERT_TRUE(whole[event.id].Fields() == plain[event.id].Fields()) << event.id;
    }
  }
}

TEST(EventList, IsLeftAsItWasByASelection) {
  Packed<Call> calls;
  for (uint64_t i = 0; i < 70'000; ++i) calls.push_back({.correlation = i});
  const EventList<Call> all(std::move(calls));
  const auto thirds = all.Where([](const Call& call) { return call.correlation % 3 == 1; });
  const auto few = thirds.Where([](const Call& call) { return call.correlation % 10'000 == 0; });
  std::vector<uint32_t> ids;
  for (const Call& call : few) ids.push_back(call.id);
  EXPECT_EQ(ids, (std::vector<uint32_t>{10'000, 40'000}));
  EXPECT_EQ(thirds.count(), 23'333);
  EXPECT_FALSE(few.Has(4));
  EXPECT_EQ(few[4].correlation, 4);
  EXPECT_EQ(std::distance(all.begin(), all.end()), 70'000);
  EXPECT_EQ(few.WithAllSelected().count(), 70'000);
}

TEST(MergeRuns, AgreesWithAStableSort) {
  std::mt19937_64 random(2);
  // Runs that follow each other, that overlap their neighbours, and that all cover the same time.
  for (const int64_t stagger_ns : {100'000, 3'000, 0}) {
    std::vector<Call> plain;
    std::vector<Packed<Call>> runs;
    for (int64_t run = 0; run < 30; ++run) {
      std::vector<Call> events(random() % 3000);
      for (Call& event : events) {
        const int64_t start_ns = run * stagger_ns + static_cast<int64_t>(random() % 10'000);
        event = {{start_ns, start_ns + static_cast<int64_t>(random() % 3)}, plain.size()};
        plain.push_back(event);
      }
      runs.push_back(SortedRun(events));
    }
    std::stable_sort(plain.begin(), plain.end(), [](const Call& a, const Call& b) {
      return std::pair(a.time.start_ns, b.time.end_ns) < std::pair(b.time.start_ns, a.time.end_ns);
    });
    const EventList<Call> merged = MergeRuns(std::move(runs));
    ASSERT_EQ(merged.count(), plain.size());
    for (const Call& call : merged) ASSERT_EQ(call.correlation, plain[call.id].correlation);
  }
}

TEST(FirstWhereNotNear, FindsTheSameFromAnyGuess) {
  for (size_t size = 0; size < 20; ++size) {
    for (size_t answer = 0; answer <= size; ++answer) {
      for (size_t guess = 0; guess < size + 3; ++guess) {
        const auto holds = [&](size_t i) {
          EXPECT_LT(i, size);
          return i < answer;
        };
        ASSERT_EQ(FirstWhereNotNear(guess, size, holds), answer) << size << " " << guess;
      }
    }
  }
}

TEST(Summarize, FindsTheMedianOfManyValues) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 60; ++round) {
    std::vector<int64_t> plain(3000 + round);
    // In every third round the two middle values lie far apart.
    for (size_t i = 0; i < plain.size(); ++i) {
      plain[i] = static_cast<int64_t>(AnyWidth(random, 1 + round % 40) +
                                      (round % 3 == 0 ? i % 2 << 45 : 0)) -
                 5;
    }
    const std::optional<Summary> summary = Summarize(Values(plain));
    std::sort(plain.begin(), plain.end());
    EXPECT_EQ(summary->median,
              static_cast<double>(plain[plain.size() / 2] + plain[(plain.size() - 1) / 2]) / 2)
        << round;
  }
}

TEST(ParallelFor, KeepsTheOrderOfTurnsInNestedLoops) {
  std::vector<size_t> order;
  std::atomic<size_t> inner_tasks = 0;
  Turns turns;
  ParallelFor(500, [&](size_t i) {
    Turns::Ticket ticket(turns, i);
    ParallelFor(i % 5, [&](size_t) { ++inner_tasks; });
    if (i % 7 != 0) ticket.InTurn([&] { order.push_back(i); });
  });
  EXPECT_EQ(inner_tasks, 1000);
  EXPECT_EQ(order.size(), 428);
  EXPECT_TRUE(std::is_sorted(order.begin(), order.end()));
}

TEST(ParallelFor, PassesAnExceptionOnAndLeavesNoTaskWaiting) {
  for (size_t failing = 0; failing < 50; ++failing) {
    Turns turns;
    const auto task = [&](size_t i) {
      Turns::Ticket ticket(turns, i);
      if (i == failing && i % 2 == 0) throw std::range_error("before its turn");
      ticket.InTurn([&] {
        if (i == failing) throw std::range_error("in its turn");
      });
    };
    EXPECT_THROW(ParallelFor(100, task), std::range_error);
  }
}

}  // namespace
}  // namespace klt::viewer
