// Jobs of several ranks, on synthetic traces and on public ones. tests/golden/ranks.golden has real
// recordings.
#include <random>

#include "common/base/kernel_name.h"
#include "proto/slice_kinds.h"
#include "tests/cli/fixture.h"

namespace klt::test {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::IsEmpty;
using ::testing::Lt;
using ::testing::Not;

constexpr int64_t kSecond = 1'000'000;  // In microseconds, as are the times below.

struct Operation {
  const char* name = "AllReduce";
  uint64_t communicator = 1;  // 0 if the trace does not tell, and then it has no number either.
  uint64_t bytes = 1'000'000;
  std::optional<uint32_t> peer{};
  std::optional<uint32_t> ranks{};  // Of the communicator, unless it has all.
  // As in an import: the communicator is a process group, which other jobs have too.
  bool is_imported = false;
  bool has_number = true;
};

// One rank, whose launches are made well ahead of its GPU.
class Rank {
 public:
  Rank(ChunkBuilder& out, uint32_t rank, uint32_t ranks) : out_(out), rank_(rank), ranks_(ranks) {}

  void Kernel(const char* name, int64_t start, int64_t end, uint32_t stream = 7) {
    const int64_t call_ns = kStart + 2 * static_cast<int64_t>(++correlation_);
    out_.Add(CallEvent{1, {call_ns, call_ns + 1}, correlation_, "cudaLaunchKernel"});
    out_.Add(KernelEvent{{{0, 1, stream}, At(start * kUs, end * kUs), correlation_}, name});
  }

  void Enter(const Operation& operation) {
    std::vector<Argument> arguments = {{slice::kBytes, ArgumentType::kBytes, operation.bytes}};
    const uint64_t sequence = calls_[{operation.communicator, operation.name, operation.peer}]++;
    if (operation.communicator != 0) {
      arguments.insert(
          arguments.end(),
          {{slice::kCommunicator, ArgumentType::kAddress, operation.communicator << 32},
           {slice::kRanks, ArgumentType::kUnsigned, operation.ranks.value_or(ranks_)},
           {slice::kRank, ArgumentType::kUnsigned, rank_}});
      if (operation.has_number)
        arguments.push_back({slice::kSequence, ArgumentType::kUnsigned, sequence});
    }
    if (operation.is_imported)
      arguments.push_back({slice::kProcessGroup, ArgumentType::kText, 0, "0"});
    if (operation.peer)
      arguments.push_back({slice::kPeer, ArgumentType::kUnsigned, *operation.peer});
    const int64_t time_ns = kStart + 2 * static_cast<int64_t>(correlation_ + 1);
    out_.Add(SliceEvent{{slice::kCollective, TrackUse::kNone, TrackOwner::kThread, 1},
                        {time_ns, time_ns},
                        0,
                        operation.name,
                        arguments});
  }

  void Run(const Operation& operation, int64_t start, int64_t end) {
    Enter(operation);
    Kernel("ncclDevKernel_Generic", start, end, 8);
  }

  uint32_t number() const { return rank_; }

 private:
  ChunkBuilder& out_;
  const uint32_t rank_;
  const uint32_t ranks_;
  uint64_t correlation_ = 0;
  std::map<std::tuple<uint64_t, std::string, std::optional<uint32_t>>, uint64_t> calls_;
};

struct Hosts {
  int64_t skew = 0;          // From each rank's clock to the next one's. With 0 they share one.
  int64_t killed_after = 0;  // If not 0, the recordings end then, and are incomplete.
  uint64_t job = 1;
  uint64_t clock = 1;       // That they share.
  bool names_ranks = true;  // Otherwise only their pids differ.
};

class Ranks : public Cli {
 protected:
  void WriteJob(const std::string& folder, uint32_t ranks, const std::function<void(Rank&)>& run,
                Hosts hosts = {}) const {
    box_.Run("mkdir -p " + folder);
    for (uint32_t number = 0; number < ranks; ++number) {
      std::string bytes;
      const int64_t end_ns = kStart + hosts.killed_after * kUs;
      ChunkBuilder out(100 * hosts.job + number, hosts.job,
                       {[&] {
                          return ClockSnapshot{end_ns, end_ns + number * hosts.skew * kUs};
                        },
                        [&](std::string_view chunk) { bytes += chunk; }});
      out.description().SetProcess(
          {.pid = hosts.names_ranks ? 7 : 100 + number,
           .clock_domain = hosts.skew != 0 ? 100 * hosts.job + number + 1 : hosts.clock,
           .environment = {(hosts.names_ranks ? "RANK=" : "N=") + std::to_string(number),
                           "WORLD_SIZE=" + std::to_string(ranks)},
           .start_ns = kStart});
      Rank rank(out, number, ranks);
      run(rank);
      hosts.killed_after != 0 ? out.Flush() : out.Finish();
      box_.Write(folder + "/rank" + std::to_string(number) + ".klt", bytes);
    }
  }

  Json Diagnosis(const std::string& files) const {
    return Json::parse(Out("diagnose --format json " + files));
  }

  // Null if there is none.
  Json FindingOf(const std::string& rule, const std::string& files) const {
    for (const Json& finding : Rows("diagnose " + files, "findings")) {
      if (finding["rule"] == rule) return finding;
    }
    return {};
  }

  std::vector<int64_t> Waits(const std::string& files) const {
    std::vector<int64_t> waits;
    for (const Json& row : Rows("stats -r rank_sum " + files, "rank_sum")) {
      waits.push_back(row["wait_ns"].is_null() ? -1 : row["wait_ns"].get<int64_t>() / kUs);
    }
    return waits;
  }

  std::vector<int64_t> Origins(const std::string& files) const {
    std::vector<int64_t> origins;
    const std::vector<Json> rows = Rows("stats -r rank_sum " + files, "rank_sum");
    origins.reserve(rows.size());
    for (const Json& row : rows) origins.push_back(row["origin_unix_ns"].get<int64_t>() / kUs);
    return origins;
  }

  // Thirty steps that are nearly alike, in which rank 1 computes 4 ms longer. A collective's ends
  // lie further apart than the steps differ.
  static std::function<void(Rank&)> SteadySteps(Operation operation, uint32_t seed = 0,
                                                int64_t delay = 0) {
    return [=](Rank& rank) {
      std::minstd_rand lengths(1 + seed);
      std::minstd_rand ends(100 + 10 * seed + rank.number());
      for (int64_t step = 0, start = 100 + delay; step < 30; ++step) {
        const int64_t end = start + 20'000 + static_cast<int64_t>(lengths() % 100);
        const int64_t computed = end - (rank.number() == 1 ? 1000 : 5000);
        rank.Kernel("gemm", start, computed);
        rank.Run(operation, computed, end + static_cast<int64_t>(ends() % 300));
        start = end + 300;
      }
    };
  }

  // Ten steps of uneven length, in each of which the rank `slow` computes 4 ms longer.
  static std::function<void(Rank&)> Steps(uint32_t slow, Operation operation = {}) {
    return [=](Rank& rank) {
      for (int64_t step = 0, start = 100; step < 10; start += 9000 + 700 * (step++ % 4)) {
        const int64_t end = start + 9000 + 700 * (step % 4);
        const int64_t computed = end - (rank.number() == slow ? 100 : 4100);
        rank.Kernel("gemm", start, end - 4100);
        if (rank.number() == slow) rank.Kernel("extra", end - 4100, computed);
        rank.Run(operation, computed, end);
      }
    };
  }
};

TEST(CommunicationKernels, AreToldFromReductionsWithinABlock) {
  for (const char* name :
       {"_ZN7deep_ep9internode8dispatchILb0ELi8EEEvP4int4i",
        "vllm::cross_device_reduce_1stage<half>",
        "(anonymous namespace)::one_shot_all_reduce_kernel<float>", "ncclSymDevKernel_AllGather_LL",
        "tensorrt_llm::kernels::twoShotAllReduceKernel<half>"}) {
    EXPECT_TRUE(WaitsForPeers(name)) << name;
  }
  for (const char* name : {"block_all_reduce_sum_f32_kernel", "small_reduce", "sync_clear",
                           "triton_poi_fused_one_shot_all_reduce_0",
                           "deep_ep::layout::get_dispatch_layout<256>", "fill<nccl::Tag>"}) {
    EXPECT_FALSE(WaitsForPeers(name)) << name;
  }
}

TEST_F(Ranks, TheStragglerIsNamedWithItsKernelWhetherOrNotCollectivesAreNumbered) {
  for (const uint64_t communicator : {1, 0}) {
    WriteJob("job", 4, Steps(2, {.communicator = communicator}), {.skew = 37 * kSecond + 1234});
    EXPECT_THAT(Waits("job"), ElementsAre(40'000, 40'000, 0, 40'000));
    const Json finding = FindingOf("straggler_rank", "job");
    EXPECT_EQ(finding["ranks"], Json::array({2}));
    EXPECT_THAT(finding["evidence"],
                AllOf(HasSubstr("always the same rank"), HasSubstr("kernel extra")));
    EXPECT_THAT(finding["advice"], HasSubstr("--rank 2"));
    // The hosts' clocks have been set by the collectives.
    std::set<int64_t> last_ends;
    for (const char* rank : {"0", "3"}) {
      const Json last = Rows(std::string("timeline job --rank ") + rank, "events").back();
      last_ends.insert(last["start_ns"].get<int64_t>() + last["duration_ns"].get<int64_t>());
    }
    EXPECT_EQ(last_ends.size(), 1);
  }
}

TEST_F(Ranks, TheSummaryHasWaitsTransfersAndBandwidths) {
  WriteJob("job", 4, [](Rank& rank) {
    rank.Kernel("gemm", 100, 400 + 100 * rank.number());
    rank.Run({"AllReduce", 1, 8'000'000}, 200 + 100 * rank.number(), 1500);
    rank.Run({"AllGather", 2, 4'000'000}, 2000, 2100);
  });
  const Json rows = Rows("stats -r nccl_sum job", "nccl_sum");
  const auto figures = [&](size_t row) {
    std::vector<double> all;
    for (const char* key : {"count", "wait_ns", "transfer_ns", "exposed_ns",
                            "algorithm_gigabytes_per_second", "bus_gigabytes_per_second"}) {
      all.push_back(rows.at(row)[key]);
    }
    return all;
  };
  EXPECT_THAT(figures(0), ElementsAre(1, 150'000, 1'000'000, 950'000, 8, 12));
  EXPECT_THAT(figures(1), ElementsAre(1, 0, 100'000, 100'000, 40, 30));
}

TEST_F(Ranks, ACollectiveThatWasCalledBeforeATimeSpanKeepsItsSize) {
  WriteJob("job", 2, [](Rank& rank) { rank.Run({"AllReduce", 1, 8'000'000}, 2000, 3000); });
  EXPECT_THAT(Out("stats job --time 1ms: --rank 1"), HasSubstr("8.00 MB"));
}

TEST_F(Ranks, CollectivesAreMatchedWithinTheirCommunicator) {
  // Two pairs run at the same times, and each rank waits only for its partner.
  WriteJob("job", 4, [](Rank& rank) {
    rank.Run({.communicator = 1 + rank.number() / 2}, 100 + 100 * rank.number(), 1000);
  });
  EXPECT_THAT(Waits("job"), ElementsAre(100, 0, 100, 0));
}

TEST_F(Ranks, RanksThatTakeTurnsAtBeingLateAreNotNamed) {
  const auto run = [](const char* name) {
    return [name](Rank& rank) {
      for (int64_t step = 0; step < 12; ++step) {
        const int64_t start = 100 + 10'000 * step;
        const int64_t computed = start + (step % 4 == rank.number() ? 9900 : 5000);
        rank.Kernel("gemm", start, computed);
        rank.Run({name}, computed, start + 10'000);
      }
    };
  };
  WriteJob("job", 4, run("AllReduce"));
  EXPECT_THAT(FindingOf("straggler_rank", "job")["evidence"], HasSubstr("take turns"));
  WriteJob("job", 4, run("AlltoAll"));
  EXPECT_EQ(FindingOf("straggler_rank", "job"), Json());
  EXPECT_THAT(Diagnosis("job")["notes"].dump(), HasSubstr("experts"));
}

TEST_F(Ranks, APipelinesBubbleIsNobodysFaultUnlessAStageIsSlower) {
  const auto run = [](int64_t second) {
    return [second](Rank& rank) {
      for (int64_t start = 100; start < 100'000; start += 5100 + second) {
        const int64_t end = start + 5100 + second;
        if (rank.number() == 0) {
          rank.Kernel("embed", start, start + 5000);
          rank.Run({.name = "Send", .peer = 1}, start + 5000, start + 5050);
          rank.Run({}, start + 5050, end);
        } else {
          rank.Run({.name = "Recv", .peer = 0}, start, start + 5050);
          rank.Kernel("head", start + 5050, end - 50);
          rank.Run({}, end - 50, end);
        }
      }
    };
  };
  WriteJob("job", 2, run(5000));
  EXPECT_EQ(FindingOf("straggler_rank", "job"), Json());
  EXPECT_THAT(Diagnosis("job")["notes"].dump(), HasSubstr("pipeline"));
  WriteJob("job", 2, run(15'000));
  EXPECT_THAT(FindingOf("straggler_rank", "job")["evidence"],
              AllOf(HasSubstr("for rank 1"), HasSubstr("kernel head")));
}

TEST_F(Ranks, AFirstStageThatRunsAheadIsNotTheStraggler) {
  WriteJob("job", 3, [](Rank& rank) {
    for (int64_t i = 0; i < 20; ++i) {
      const int64_t start = 1200 + 2000 * i;  // On the slow stage.
      if (rank.number() == 0) {
        rank.Kernel("layers", 100 + 1000 * i, 1090 + 1000 * i);
        rank.Run({.name = "Send", .peer = 1}, 1090 + 1000 * i, 1100 + 1000 * i);
      } else if (rank.number() == 1) {
        rank.Run({.name = "Recv", .peer = 0}, start - (i == 0 ? 200 : 0), start + 10);
        rank.Kernel("layers", start + 10, start + 1990);
        rank.Run({.name = "Send", .peer = 2}, start + 1990, start + 2000);
      } else {
        rank.Run({.name = "Recv", .peer = 1}, start + 1000, start + 2000);
        rank.Kernel("layers", start + 2000, start + 3000);
      }
    }
  });
  EXPECT_EQ(FindingOf("straggler_rank", "job")["ranks"], Json::array({1}));
}

TEST_F(Ranks, MostRanksMayBeTheSlowOnes) {
  for (const std::pair<int, int>& slow : {std::pair(9800, 10), {9600, 70}}) {
    WriteJob("job", 8, [&](Rank& rank) {
      for (int64_t start = 100; start < 100'000; start += 10'000) {
        const int64_t computed =
            start + (rank.number() < 6 ? slow.first + slow.second * rank.number() : 5000);
        rank.Kernel("gemm", start, computed);
        rank.Run({}, computed, start + 10'000);
      }
    });
    EXPECT_EQ(FindingOf("straggler_rank", "job")["ranks"], Json::array({0, 1, 2, 3, 4, 5}))
        << slow.second;
  }
}

TEST_F(Ranks, AnIdleRankDoesNotHideTheStraggler) {
  for (const int64_t usual : {8500, 9600}) {
    WriteJob("job", 8, [&](Rank& rank) {
      for (int64_t start = 100; start < 100'000; start += 10'000) {
        const int64_t computed = start + (rank.number() == 0   ? 100
                                          : rank.number() == 5 ? 9900
                                                               : usual);
        rank.Kernel("gemm", start, computed);
        rank.Run({}, computed, start + 10'000);
      }
    });
    EXPECT_EQ(FindingOf("straggler_rank", "job")["ranks"], Json::array({5})) << usual;
  }
}

TEST_F(Ranks, TwoStragglersEachHaveTheirCause) {
  WriteJob("job", 6, [](Rank& rank) {
    for (int64_t start = 100; start < 100'000; start += 10'000) {
      const bool is_slow = rank.number() < 2;
      rank.Kernel("gemm", start, start + 5000);
      if (is_slow) rank.Kernel(rank.number() == 0 ? "sort" : "scan", start + 5000, start + 9900);
      rank.Run({}, start + (is_slow ? 9900 : 5000), start + 10'000);
    }
  });
  EXPECT_THAT(FindingOf("straggler_rank", "job")["evidence"],
              AllOf(HasSubstr("kernel sort"), HasSubstr("differs on rank 1. Its kernel scan")));
}

TEST_F(Ranks, ATransferThatTheStragglerHidesIsNotExposedCommunication) {
  WriteJob("job", 2, [](Rank& rank) {
    for (int64_t start = 100; start < 100'000; start += 6000) {
      const bool is_slow = rank.number() == 1;
      rank.Kernel("gemm", start, start + (is_slow ? 6000 : 3000));
      rank.Run({"AllGather"}, start + (is_slow ? 3500 : 500), start + 5500);
    }
  });
  EXPECT_EQ(FindingOf("exposed_communication", "job"), Json());
  EXPECT_EQ(FindingOf("straggler_rank", "job")["ranks"], Json::array({1}));
}

TEST_F(Ranks, ClocksAreNotMovedByWholeStepsOfASteadyLoop) {
  const auto is_near = [](int64_t us, int64_t by) { return AllOf(Gt(us - by), Lt(us + by)); };
  for (const auto& [has_number, skew] : {std::pair(false, 1), {true, 1}, {true, 37'000}}) {
    WriteJob("job", 4, SteadySteps({.is_imported = true, .has_number = has_number}),
             {.skew = skew});
    const auto waits = is_near(120'000, 9000);
    EXPECT_THAT(Waits("job"), ElementsAre(waits, 0, waits, waits)) << has_number << skew;
    const std::vector<int64_t> origins = Origins("job");
    EXPECT_THAT(origins, Each(is_near(origins.front(), 300))) << has_number << skew;
  }
}

TEST_F(Ranks, AnotherRunOfASteadyLoopIsNotTakenForAWrongClock) {
  for (const bool has_number : {false, true}) {
    const Operation operation{.is_imported = true, .has_number = has_number};
    WriteJob("a", 2, SteadySteps(operation), {.skew = 1});
    WriteJob("b", 2, SteadySteps(operation, 1, 600 * kSecond), {.skew = 1, .job = 2});
    EXPECT_THAT(Waits("a/rank0.klt b/rank1.klt"), ElementsAre(-1, -1));
    EXPECT_THAT(Waits("a b"), ElementsAre(Gt(100'000), Gt(100'000), 0, 0));
  }
}

TEST_F(Ranks, TwoCyclesOfAProfilerSaveWhatOneDoes) {
  const Operation operation{.is_imported = true};
  WriteJob("a", 2, SteadySteps(operation));
  WriteJob("b", 2, SteadySteps(operation, 1, 600 * kSecond), {.job = 2});
  const double saved_ns = FindingOf("straggler_rank", "a")["saved_ns"];
  EXPECT_NEAR(FindingOf("straggler_rank", "a b")["saved_ns"].get<double>() / saved_ns, 1, 0.05);
}

TEST_F(Ranks, TwoSlowProcessesWithoutRanksAreNotTakenForOne) {
  WriteJob("a", 3, Steps(1), {.names_ranks = false});
  WriteJob("b", 3, Steps(2, {.communicator = 2}), {.job = 2, .names_ranks = false});
  EXPECT_THAT(Diagnosis("a b").dump(),
              AllOf(HasSubstr("waits for process 101"), HasSubstr("waits for process 102")));
}

TEST_F(Ranks, ALaterRunOnTheSameHostIsNotMatchedByItsNumbers) {
  const Operation operation{.is_imported = true};
  WriteJob("job", 4, SteadySteps(operation), {.skew = 1});
  // Its rank 3 has the clock of the first run's rank 2.
  WriteJob("later", 4, SteadySteps(operation, 1, 600 * kSecond), {.job = 2, .clock = 103});
  EXPECT_THAT(Waits("job/rank{0,1,2}.klt later/rank3.klt"),
              ElementsAre(Gt(100'000), 0, Gt(100'000), -1));
}

TEST_F(Ranks, HostsThatShareOnlyMessagesAreAligned) {
  const auto run = [](Rank& rank) {
    for (int64_t start = 100; start < 100'000; start += 10'000) {
      if (rank.number() == 0) {
        rank.Kernel("embed", start, start + 5000);
        rank.Run({.name = "Send", .peer = 1}, start + 5000, start + 5050);
      } else {
        rank.Run({.name = "Recv", .peer = 0}, start, start + 5050);
      }
    }
  };
  WriteJob("job", 2, run, {.skew = 3 * kSecond});
  EXPECT_THAT(Waits("job"), ElementsAre(0, 50'000));
}

TEST_F(Ranks, AStageThatNeverWaitsIsAlignedByTheWaitsOfItsPeer) {
  const auto run = [](Rank& rank) {
    const Operation message{.name = rank.number() == 0 ? "Send" : "Recv",
                            .peer = 1 - rank.number(),
                            .is_imported = true,
                            .has_number = false};
    for (int64_t i = 0, start = 100; i < 20; ++i) {
      const int64_t ready = start + 5000 + 37 * (i * i % 23);
      const int64_t computed = ready - (rank.number() == 0 ? 2000 : 0);
      rank.Kernel("layers", start, computed);
      rank.Run(message, computed, start = ready + 50);
    }
  };
  WriteJob("job", 2, run, {.skew = 3000});
  EXPECT_THAT(Waits("job"), ElementsAre(40'000, 0));
}

TEST_F(Ranks, WaitsThatRestOnUnalignedClocksAreSaidTo) {
  const auto run = [](Rank& rank) {
    for (int64_t start = 100; start < 10'000; start += 1000) {
      rank.Run({.name = rank.number() == 0 ? "Send" : "Recv", .peer = 1 - rank.number()}, start,
               start + 50);
    }
  };
  WriteJob("hosts", 2, run, {.skew = 20});
  EXPECT_THAT(Out("stats -r nccl_sum hosts"), HasSubstr("clocks agree"));
  WriteJob("host", 2, run);
  EXPECT_THAT(Out("stats -r nccl_sum host"), Not(HasSubstr("clocks agree")));
}

TEST_F(Ranks, AHostThatRecordedFewOfTheStepsIsAligned) {
  const auto run = [](Rank& rank) {
    for (int64_t i = 0, start = 100; i < (rank.number() == 0 ? 8 : 40); ++i) {
      const int64_t end = start + 20'000 + 137 * (i * i % 41);
      const int64_t computed = end - (rank.number() == 0 ? 4100 : 100);
      rank.Kernel("gemm", start, computed);
      rank.Run({.is_imported = true, .has_number = false}, computed, start = end);
    }
  };
  WriteJob("job", 2, run, {.skew = 9000});
  EXPECT_THAT(Waits("job"), ElementsAre(32'000, 0));
}

TEST_F(Ranks, DifferentJobsAreNotMatched) {
  WriteJob("a", 2, Steps(0));
  WriteJob("b", 2, Steps(1, {.communicator = 2}), {.job = 2});
  EXPECT_THAT(Waits("a/rank0.klt b/rank1.klt"), ElementsAre(-1, -1));
  EXPECT_THAT(Diagnosis("a/rank0.klt b/rank1.klt")["notes"].dump(), HasSubstr("different jobs"));
  EXPECT_THAT(Waits("a b"), ElementsAre(0, 40'000, 40'000, 0));
  WriteJob("a", 2, Steps(0, {.communicator = 0}));
  WriteJob("c", 3, Steps(1, {.communicator = 0}), {.job = 3});
  EXPECT_THAT(Waits("a/rank0.klt c/rank1.klt"), ElementsAre(-1, -1));
  EXPECT_THAT(Run("diagnose a c").err, HasSubstr("different jobs, with 2 and 3 ranks"));
}

TEST_F(Ranks, TheCommunicatorsOfDifferentJobsAreNotCompared) {
  EXPECT_EQ(FindingOf("slow_communicator", "$SOURCE/tests/recordings/ranks/{sleep,equal}"), Json());
}

TEST_F(Ranks, AProcessWithoutARankDoesNotRaiseTheGainOfTheJob) {
  const std::string job = "$SOURCE/tests/recordings/ranks/sleep";
  const double alone = FindingOf("host_pause", job)["working_speedup"];
  EXPECT_NEAR(alone, 1.72, 0.01);
  EXPECT_NEAR(
      FindingOf("host_pause", job + " $SOURCE/tests/recordings/matmul.klt")["working_speedup"],
      alone, 0.02);
}

TEST_F(Ranks, MissingAndDamagedRanksAreNamedAndTheRestIsRead) {
  WriteJob("job", 6, Steps(2));
  box_.Run("cd job; rm rank1.klt; echo text > rank3.klt; truncate -s -9 rank4.klt; touch a.log");
  EXPECT_THAT(Run("diagnose job").err, AllOf(HasSubstr("rank3.klt"), HasSubstr("rank4.klt"),
                                             HasSubstr("no trace of ranks 1, 3-4")));
  EXPECT_EQ(FindingOf("straggler_rank", "job")["ranks"], Json::array({2}));
  EXPECT_THAT(Out("info job"), HasSubstr("RANK=5"));
  box_.Run("mkdir empty");
  ExpectRefusal("stats empty", 1, "has no trace");
}

TEST_F(Ranks, ARankWhoseTraceIsShortIsNotBlamedForWaitingLess) {
  for (const uint64_t communicator : {1, 0}) {
    WriteJob("job", 4, [=](Rank& rank) {
      for (int64_t step = 0; step < (rank.number() == 3 ? 8 : 40); ++step) {
        const int64_t start = 100 + 10'000 * step;
        const int64_t computed = start + (step % 4 == rank.number() ? 9900 : 5000);
        rank.Kernel("gemm", start, computed);
        rank.Run({.communicator = communicator}, computed, start + 10'000);
      }
    });
    EXPECT_THAT(FindingOf("straggler_rank", "job")["evidence"], HasSubstr("take turns"));
  }
}

TEST_F(Ranks, WaitsForARankWithoutATraceAreNotBlamedOnItsPartners) {
  // Rank 3 delays its pair, which then comes late to the collective of all.
  WriteJob("job", 4, [](Rank& rank) {
    for (int64_t start = 100; start < 100'000; start += 10'000) {
      const int64_t computed = start + (rank.number() == 3 ? 9000 : 5000);
      const int64_t paired = start + (rank.number() < 2 ? 5100 : 9100);
      rank.Kernel("gemm", start, computed);
      rank.Run({.communicator = 2 + rank.number() / 2, .ranks = 2}, computed, paired);
      rank.Run({}, paired, start + 10'000);
    }
  });
  box_.Run("rm job/rank3.klt");
  EXPECT_THAT(FindingOf("straggler_rank", "job")["evidence"],
              HasSubstr("may be one that the traces lack"));
  EXPECT_THAT(Out("stats -r nccl_sum job"), HasSubstr("may lack a rank"));
}

TEST_F(Ranks, NorAreTheyBlamedOnItsReplicaInAnotherShardGroup) {
  // Rank 5 delays its group of four, and each of those then delays its replica in the other.
  WriteJob("job", 8, [](Rank& rank) {
    for (int64_t start = 100; start < 100'000; start += 10'000) {
      const int64_t computed = start + (rank.number() == 5 ? 9000 : 5000);
      const int64_t gathered = start + (rank.number() < 4 ? 5100 : 9100);
      rank.Kernel("gemm", start, computed);
      rank.Run({.communicator = 1 + rank.number() / 4, .ranks = 4}, computed, gathered);
      rank.Run({.communicator = 3 + rank.number() % 4, .ranks = 2}, gathered, start + 9900);
      rank.Run({.communicator = 1 + rank.number() / 4, .ranks = 4}, start + 9900, start + 10'000);
    }
  });
  box_.Run("rm job/rank5.klt");
  EXPECT_THAT(FindingOf("straggler_rank", "job")["evidence"],
              HasSubstr("may be one that the traces lack"));
}

TEST_F(Ranks, ASlowCommunicatorIsToldFromAStragglerThatIsCutOrMissing) {
  const auto titles = [&] {
    std::vector<std::string> all;
    for (const Json& finding : Rows("diagnose job", "findings")) all.push_back(finding["title"]);
    return all;
  };
  const char* slow = "One communicator is slower than its like";
  box_.Run("$BUILD/libexec/synthetic_job 32 20000 job; truncate -s -9 job/rank13.klt");
  EXPECT_THAT(titles(), ElementsAre("Ranks wait for a slower one", slow));
  EXPECT_EQ(FindingOf("straggler_rank", "job")["ranks"], Json::array({13}));
  box_.Run("rm job/rank13.klt");
  const auto unsure = HasSubstr("or waits for a rank that has no trace");
  EXPECT_THAT(titles(), ElementsAre(unsure, slow, unsure));
}

TEST_F(Ranks, RanksThatWaitForASlowCommunicatorDoNotTakeTurns) {
  WriteJob("job", 6, [](Rank& rank) {
    for (int64_t start = 100; start < 100'000; start += 10'000) {
      const int64_t paired = start + (rank.number() < 4 ? 5100 : 9900);
      rank.Kernel("gemm", start, start + 5000);
      rank.Run({.communicator = 2 + rank.number() / 2, .ranks = 2}, start + 5000, paired);
      rank.Run({}, paired, start + 10'000);
    }
  });
  EXPECT_EQ(FindingOf("slow_communicator", "job")["ranks"], Json::array({4, 5}));
  EXPECT_EQ(FindingOf("straggler_rank", "job"), Json());
}

TEST_F(Ranks, AHangIsTracedToTheRankThatWaitsForNobody) {
  // Rank 0 waits for rank 1, which waits for rank 2, which never comes.
  const auto run = [](Rank& rank) {
    rank.Run({}, 100, 200);
    if (rank.number() == 0) rank.Enter({.name = "Recv", .peer = 1});
    if (rank.number() == 1) rank.Enter({.name = "Recv", .peer = 2});
  };
  WriteJob("job", 3, run, {.killed_after = 60 * kSecond});
  const Json finding = Rows("diagnose job", "findings").at(0);
  EXPECT_EQ(finding["ranks"], Json::array({2}));
  EXPECT_THAT(finding["evidence"], HasSubstr("Recv from rank 2 to rank 1"));
  // A job that is killed while it runs has such calls too.
  WriteJob("job", 3, run, {.killed_after = kSecond / 2});
  EXPECT_EQ(FindingOf("hung_collective", "job"), Json());
  WriteJob("job", 3, [](Rank& rank) { rank.Enter({.bytes = rank.number() == 1 ? 8U : 4U}); },
           {.killed_after = 60 * kSecond});
  EXPECT_THAT(FindingOf("hung_collective", "job")["evidence"], HasSubstr("8 on rank 1"));
}

TEST_F(Ranks, AJobsSumsAreThoseOfAllItsEvents) {
  box_.Run("$BUILD/libexec/synthetic 9000 job.klt operators ranks=3");
  const std::string sums = "cuda_gpu_kern_sum:base,cuda_gpu_mem_size_sum,cuda_gpu_sum,nvtx_sum";
  const auto sorted = [&](const std::string& reports, const std::string& name) {
    box_.Run("rm -f x_*; kernelight stats job.klt -o x -r " + reports);
    return box_.Run("sort x_" + name + ".csv").out;
  };
  // The tree cannot be added up, so with it all ranks are loaded together.
  for (const char* name : {"cuda_gpu_kern_sum_base", "cuda_gpu_mem_size_sum", "nvtx_sum"}) {
    const std::string reduced = sorted(sums, name);
    EXPECT_THAT(reduced, Not(IsEmpty()));
    EXPECT_EQ(reduced, sorted(sums + ",nvtx_tree", name));
  }
}

TEST_F(Ranks, AProcessWithoutARankThatSampledTheirGpuDoesNotCountThemAgain) {
  WriteJob("job", 2, [](Rank& rank) { rank.Kernel("gemm", 100, 400); });
  std::string bytes;
  ChunkBuilder out(9, 1,
                   {[] {
                      return ClockSnapshot{kStart, kStart};
                    },
                    [&](std::string_view chunk) { bytes += chunk; }});
  out.description().SetProcess({.pid = 8, .clock_domain = Hosts().clock, .start_ns = kStart});
  out.Add(DeviceSamples{
      0, 100 * kUs, {{{"sm__inst_executed_realtime.sum", "inst"}}, kStart, {100 * kUs}, {9}}});
  out.Finish();
  box_.Write("job/sampler.klt", bytes);
  EXPECT_EQ(Rows("stats -r cuda_gpu_kern_sum job", "cuda_gpu_kern_sum").at(0)["count"], 2);
}

TEST_F(Ranks, SummariesGiveWhatTheirTracesGive) {
  box_.Run(
      "$BUILD/libexec/synthetic_job 32 5000 job; mkdir sums; for i in $(seq -w 0 31); do "
      "kernelight summarize job/rank$((10#$i)).klt -o sums/$i.kls; done");
  const Json diagnosis = Diagnosis("job");
  std::map<std::string, Json> ranks;
  for (const Json& finding : diagnosis["findings"]) ranks[finding["rule"]] = finding["ranks"];
  EXPECT_EQ(Json(ranks), R"({"straggler_rank": [13],
                             "slow_communicator": [24, 25, 26, 27, 28, 29, 30, 31]})"_json);
  EXPECT_EQ(Diagnosis("sums"), diagnosis);
  const std::string stats = "stats -f json -r cuda_gpu_kern_sum,cuda_api_sum,nccl_sum,step_sum ";
  EXPECT_EQ(Out(stats + "sums"), Out(stats + "job"));
  box_.Run("kernelight summarize job/rank{2,3}.klt -o again.kls");
  EXPECT_EQ(Out(stats + "sums again.kls"), Out(stats + "job"));
  EXPECT_THAT(Run("diagnose sums again.kls").err, HasSubstr("several summaries have ranks 2-3"));
  box_.Run("truncate -s -1 sums/05.kls");
  EXPECT_THAT(Run("diagnose sums").err, AllOf(HasSubstr("05.kls is cut"), HasSubstr("of rank 5")));
  ExpectRefusal("timeline sums", 1, "summaries hold only");
  ExpectRefusal("diagnose sums job", 2, "cannot be read together");
  ExpectRefusal("diagnose sums --steps 2", 2, "cannot be filtered");
}

TEST_F(Ranks, SummariesOfProcessesWithoutARankCountEachOnce) {
  box_.Run(
      "cp $SOURCE/tests/recordings/{matmul,vector_add}.klt .; kernelight summarize matmul.klt -o "
      "a.kls; kernelight summarize vector_add.klt -o b.kls; kernelight summarize *.klt -o "
      "both.kls");
  const std::string stats = "stats -f csv -r cuda_gpu_kern_sum ";
  EXPECT_EQ(Out(stats + "a.kls b.kls a.kls"), Out(stats + "both.kls"));
  EXPECT_EQ(Out(stats + "both.kls a.kls"), Out(stats + "both.kls"));
  ExpectRefusal(stats + "a.kls both.kls", 1, "would count twice");
}

TEST_F(Ranks, SummariesOfOneRankKeepAProcessWithoutOneApart) {
  WriteJob("job", 2, [](Rank& rank) { rank.Kernel("gemm", 100, 400); });
  box_.Run(
      "cp $SOURCE/tests/recordings/vector_add.klt job/other.klt; for i in 0 1; do kernelight "
      "summarize job/{rank$i,other}.klt -o $i.kls; done; kernelight summarize job/rank0.klt -o "
      "alone.kls");
  const std::string stats = "stats -f csv -r cuda_gpu_kern_sum ";
  EXPECT_EQ(Out(stats + "0.kls 1.kls"), Out(stats + "job"));
  EXPECT_EQ(Out(stats + "alone.kls 0.kls"), Out(stats + "0.kls"));
  EXPECT_THAT(Run(stats + "0.kls 1.kls").err, HasSubstr("the same process without a rank"));
}

TEST_F(Ranks, ASummaryLeavesTheProfilersTimeOutOfTheStepsOfAProcessWithoutARank) {
  box_.Run(
      "mkdir job; RANK=0 WORLD_SIZE=2 kernelight record -o job/rank.klt -- fake_program repeat:8 [ "
      "push:step launch:gemm sync pop ]; kernelight record --set basic --replay-mode kernel -o "
      "job/other.klt -- fake_program $(printf 'push:step launch:k%s,us=5000 sync pop ' 1 2 3 4 5 "
      "6); "
      "kernelight summarize job -o job.kls");
  const auto medians = [&](const std::string& files) {
    std::multiset<double> all;
    for (const Json& row : Rows("stats -r step_sum " + files, "step_sum"))
      all.insert(row["median_ns"].get<double>());
    return all;
  };
  EXPECT_THAT(medians("job.kls"), AllOf(testing::SizeIs(Gt(1)), medians("job")));
}

TEST_F(Ranks, PublicTraces) {
  setup_ = "data=$SOURCE/../shared/data";
  if (box_.Run(setup_ + "; test -d \"$data\"").status != 0)
    GTEST_SKIP() << "../shared/data is absent";
  Out("import \"$data\"/kineto/rank{0,1}.json.gz -o pair.klt");
  EXPECT_THAT(Waits("pair.klt"), ElementsAre(32'017, 248));
  EXPECT_THAT(Diagnosis("pair.klt")["notes"].dump(),
              HasSubstr("10 of the ranks' 20 collectives could not"));

  box_.Run(setup_ + "; tar xzf \"$data\"/public/dlrm_8_ranks.tar.gz");
  Out("import dlrm_kineto -o dlrm.klt");
  for (const char* files : {"dlrm.klt", "dlrm.klt --time 10.8ms:"}) {
    EXPECT_EQ(FindingOf("straggler_rank", files)["ranks"], Json::array({5})) << files;
  }

  Out("import \"$data\"/public/ddp_mi300.json.gz -o ddp.klt");
  EXPECT_THAT(FindingOf("exposed_communication", "ddp.klt")["evidence"], HasSubstr("AllReduce"));
  std::vector<Json> sizes;
  for (const Json& row : Rows("stats -r nccl_sum ddp.klt", "nccl_sum"))
    sizes.push_back(row["bytes"]);
  EXPECT_THAT(sizes, Contains(2 * 2'873'320));

  Out("import \"$data\"/public/vllm_b200.json.gz -o vllm.klt");
  EXPECT_EQ(Rows("stats -r nccl_sum vllm.klt", "nccl_sum").at(0)["count"], 73);
  EXPECT_THAT(Out("diagnose vllm.klt"), Not(HasSubstr("multimem")));
}

}  // namespace
}  // namespace klt::test
