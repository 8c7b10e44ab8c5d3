// `diagnose` on real recordings of the planted faults, and on synthetic traces whose answers can be
// worked out by eye.
#include <map>
#include <sstream>

#include "tests/cli/fixture.h"
#include "viewer_cli/render/terminal.h"
#include "viewer_cli/trace/load.h"

namespace klt::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Times = std::map<std::string, int64_t>;

// A synthetic program with one thread. Times are in microseconds.
class NativeProgram {
 public:
  explicit NativeProgram(ChunkBuilder& builder) : builder_(builder) {}

  static Interval Us(int64_t start, int64_t end) { return At(start * kUs, end * kUs); }

  uint64_t Call(const char* name, int64_t start, int64_t end) {
    if (has_calls) builder_.Add(CallEvent{1, Us(start, end), correlation_ + 1, name});
    return ++correlation_;
  }
  // Launched by a call that takes the 5 µs before `launched`, or before its start.
  void Kernel(const char* name, int64_t start, int64_t end, std::optional<int64_t> launched = {}) {
    const int64_t at = launched.value_or(start);
    KernelEvent kernel = Launch(name, Us(start, end), Call("cudaLaunchKernel", at - 5, at));
    kernel.work.stream.device = device;
    builder_.Add(kernel);
  }
  void Copy(TransferKind kind, uint64_t bytes, MemoryKind host, int64_t start, int64_t end) {
    const bool is_up = kind == TransferKind::kHostToDevice;
    builder_.Add(TransferEvent{
        {{device, 1, 8}, Us(start, end), Call("cudaMemcpy", start - 5, end)},
        {bytes, kind, is_up ? host : MemoryKind::kDevice, is_up ? MemoryKind::kDevice : host}});
  }
  void Range(const char* name, int64_t start, int64_t end) {
    builder_.Add(RangeEvent{.thread = 1, .time = Us(start, end), .name = name});
  }
  void Span(SpanKind kind, int64_t start, int64_t end) {
    builder_.Add(SpanEvent{kind, 1, Us(start, end)});
  }
  // Each rank is on a host of its own.
  void SetRank(uint32_t rank) {
    builder_.description().SetProcess({.pid = 100 + rank,
                                       .clock_domain = 100 + rank,
                                       .environment = {"RANK=" + std::to_string(rank)},
                                       .start_ns = kStart});
  }
  ChunkBuilder& builder() { return builder_; }

  bool has_calls = true;
  uint32_t device = 0;

 private:
  ChunkBuilder& builder_;
  uint64_t correlation_ = 0;
};

std::string Recording(const std::function<void(NativeProgram&)>& fill, uint32_t pid = 100,
                      int64_t unix_offset_ns = 0) {
  return Synthetic(
      [&](ChunkBuilder& builder) {
        NativeProgram program(builder);
        fill(program);
      },
      pid, unix_offset_ns);
}

std::vector<std::string> RulesOf(const Json& diagnosis) {
  std::vector<std::string> rules;
  for (const Json& finding : diagnosis.at("findings")) rules.push_back(finding.at("rule"));
  return rules;
}

// In microseconds, without the parts that took no time.
Times PartsOf(const Json& diagnosis) {
  Times parts;
  for (const Json& part : diagnosis.at("breakdown")) {
    if (part["time_ns"] > 0) parts[part["part"]] = part["time_ns"].get<int64_t>() / kUs;
  }
  return parts;
}

Times SavingsOf(const Json& diagnosis) {
  Times savings;
  for (const Json& finding : diagnosis.at("findings")) {
    savings[finding["rule"]] = finding["saved_ns"].get<int64_t>() / kUs;
  }
  return savings;
}

class Diagnose : public Cli {
 protected:
  Diagnose() { box_.Run("cp \"$SOURCE\"/tests/recordings/stalls/*.klt ."); }

  // Also checks what holds for every diagnosis.
  Json Of(const std::string& arguments) const {
    Json diagnosis = Json::parse(Out("diagnose --format json " + arguments));
    double percent = 0;
    for (const Json& part : diagnosis.at("breakdown")) {
      EXPECT_GE(part["time_ns"], 0) << arguments << part;
      percent += part["percent"].get<double>();
    }
    EXPECT_NEAR(percent, diagnosis["gpus"].empty() ? 0 : 100, 1e-6) << arguments;
    // These programs' kernels spin in a few blocks. What their shapes suggest comes last.
    Json& findings = diagnosis.at("findings");
    while (!findings.empty() && findings.back().value("basis", "") == "launch_shape") {
      findings.erase(findings.size() - 1);
    }
    double previous = 1e300;
    for (const Json& finding : diagnosis.at("findings")) {
      const double speedup = finding.at("estimated_speedup");
      EXPECT_GT(speedup, 1) << arguments;
      EXPECT_LE(speedup, std::exchange(previous, speedup)) << arguments;
      EXPECT_FALSE(finding.contains("kernel"));
      EXPECT_NE(finding.at("evidence"), "");
      EXPECT_NE(finding.at("advice"), "");
    }
    return diagnosis;
  }

  Json OfSynthetic(const std::function<void(NativeProgram&)>& fill,
                   const std::string& flags = "") const {
    box_.Write("synthetic.klt", Recording(fill));
    return Of("synthetic.klt " + flags);
  }

  // Their clocks are an hour apart.
  Json OfRanks(const std::function<void(NativeProgram&, int rank)>& fill) const {
    std::string bytes;
    for (const int rank : {0, 1}) {
      const auto fill_rank = [&](NativeProgram& p) {
        p.SetRank(rank);
        fill(p, rank);
      };
      bytes += Recording(fill_rank, 100 + rank, rank * 3'600'000'000'000);
    }
    box_.Write("synthetic.klt", bytes);
    return Of("synthetic.klt");
  }

  double WorkTime(const std::string& file) const {
    for (const Json& row : Rows("stats -r nvtx_sum " + file, "nvtx_sum")) {
      if (row["name"] == "work") return row["max_ns"];
    }
    return 0;
  }
};

TEST_F(Diagnose, EachRuleLeadsOnItsWorkloadAndNotOnTheFixedOne) {
  for (const std::string rule :
       {"launch_bound", "gpu_idle", "pageable_copy", "small_copies", "no_overlap", "needless_sync",
        "allocation_in_loop", "startup_cost", "straggler_rank"}) {
    const Json diagnosis = Of(rule + ".klt");
    // That workload also sends the same data to and fro.
    const Json best = diagnosis["findings"].at(rule == "pageable_copy" ? 1 : 0);
    EXPECT_EQ(best["rule"], rule);
    EXPECT_THAT(RulesOf(Of(rule + "_fixed.klt")), Not(Contains(rule)));
    const double measured_ns = WorkTime(rule + ".klt") - WorkTime(rule + "_fixed.klt");
    const double tracing_ns = 1.0 * kUs * PartsOf(diagnosis)["profiler"];
    EXPECT_LT(best["saved_ns"], 1.03 * measured_ns) << rule;
    EXPECT_GT(best["saved_ns"], 0.6 * (measured_ns - tracing_ns)) << rule;
  }
}

TEST_F(Diagnose, StartupGivesWayToFaultsOfTheWork) {
  EXPECT_THAT(RulesOf(Of("vector_add_large.klt")), ElementsAre("pageable_copy"));
  EXPECT_THAT(RulesOf(Of("vector_add_pinned.klt")), IsEmpty());
  EXPECT_THAT(RulesOf(Of("small_copies.klt")), ElementsAre("small_copies"));
  EXPECT_THAT(RulesOf(Of("small_copies_fixed.klt")), ElementsAre("startup_cost"));
}

TEST_F(Diagnose, EveryMomentGoesToOnePartAndTheProfilersToNone) {
  const Json diagnosis = OfSynthetic([](NativeProgram& p) {
    p.Span(SpanKind::kProfilerSetup, 0, 1000);
    p.Call("cudaMalloc", 1000, 4000);
    p.Span(SpanKind::kCudaStartup, 1000, 3900);
    p.Kernel("k", 5000, 6000);
    p.Copy(TransferKind::kHostToDevice, 1 << 20, MemoryKind::kPinned, 5500, 6200);
    p.Call("cudaFree", 6300, 6350);
    p.Kernel("k", 6500, 7000);
    p.Kernel("ncclDevKernel_AllReduce", 6900, 7400);
    p.Call("cudaDeviceSynchronize", 6950, 7410);
    p.Kernel("k", 8000, 9000, /*launched=*/7420);
    p.builder().description().SetProcess({.pid = 100, .start_ns = kStart, .has_windows = true});
    p.builder().description().SetWindow(NativeProgram::Us(0, 9700));
  });
  EXPECT_EQ(PartsOf(diagnosis), (Times{{"startup", 2900},
                                       {"setup_allocation", 100},
                                       {"setup", 1000},
                                       {"kernels", 2500},
                                       {"copies", 200},
                                       {"communication", 400},
                                       {"idle_allocation", 50},
                                       {"idle_cpu", 100 + 145 + 5},
                                       {"idle_launch", 5 + 5 + 30},
                                       {"idle_sync", 10},
                                       {"idle_held", 550},
                                       {"wind_down", 700}}));
  EXPECT_EQ(diagnosis["wall_ns"], 8700 * kUs);
}

// Ten rounds of 10 ms, of which the GPU works for 4.
void Rounds(NativeProgram& p) {
  for (int64_t start = 10'000; start < 110'000; start += 10'000) {
    p.Kernel("k", start, start + 4000);
    p.Range("load \x1b[2J\xff", start + 4000, start + 9990);
  }
}

TEST_F(Diagnose, IdleTimeIsNamedByItsRangeAsPlainText) {
  EXPECT_EQ(SavingsOf(OfSynthetic(Rounds)), (Times{{"gpu_idle", 9 * 6000}}));
  EXPECT_THAT(Out("diagnose synthetic.klt"),
              AllOf(HasSubstr("\\x1b[2J\\xff"), Not(HasSubstr("\x1b"))));
}

TEST_F(Diagnose, ATimeFilterCutsWorkAndHasNoSetup) {
  EXPECT_EQ(PartsOf(OfSynthetic(Rounds, "--time 25ms:41ms")),
            (Times{{"kernels", 5000}, {"idle_cpu", 10'990}, {"idle_launch", 10}}));
}

TEST_F(Diagnose, OnlyCaptureWindowsAndTheirWorkCount) {
  const Json diagnosis = OfSynthetic([](NativeProgram& p) {
    Description& description = p.builder().description();
    description.SetProcess({.pid = 100, .start_ns = kStart, .has_windows = true});
    for (const int64_t start : {10'000, 50'000}) {
      description.SetWindow(NativeProgram::Us(start, start + 1000));
      p.Kernel("k", start + 105, start + 3105);
    }
  });
  EXPECT_EQ(PartsOf(diagnosis), (Times{{"kernels", 6000}, {"idle_cpu", 200}, {"idle_launch", 10}}));
}

TEST_F(Diagnose, WorkAfterALoopDoesNotLengthenItsStep) {
  const auto loop_and = [](int tail) {
    return [=](NativeProgram& p) {
      for (int now = 1000; now < 21'000; now += 1000) {
        p.Range("step", now, now + 999);
        p.Kernel("train", now + 10, now + 999, /*launched=*/now + 5);
      }
      if (tail > 0) p.Kernel("evaluate", 21'010, 21'010 + tail, /*launched=*/21'005);
    };
  };
  EXPECT_NEAR(OfSynthetic(loop_and(0)).value("step_ns", 0.0), 1e6, 2e3);
  EXPECT_FALSE(OfSynthetic(loop_and(1500)).contains("step_ns"));
}

TEST_F(Diagnose, TheEndsOfAShortLoopDoNotChangeItsStep) {
  const auto loop = [](int steps, int first_kernel_us) {
    return [=](NativeProgram& p) {
      for (int i = 0, now = 1000; i < steps; ++i) {
        const int end = now + 500 + (i == 0 ? first_kernel_us : 500);
        p.Range("step", now, end - 1);
        p.Kernel("train", now + 300, end - 200, /*launched=*/now + 295);
        now = end;
      }
    };
  };
  EXPECT_NEAR(OfSynthetic(loop(100, 500)).value("step_ns", 0.0), 1e6, 1e4);
  EXPECT_FALSE(OfSynthetic(loop(10, 500)).contains("step_ns")) << "it would lack idle time";
  EXPECT_FALSE(OfSynthetic(loop(100, 9000)).contains("step_ns")) << "it would hold the warm-up";
}

TEST_F(Diagnose, AFilterLeavesAStepItsLength) {
  // The CPU submits all steps during the first, and `head` is a twentieth of each.
  const auto loop = [](NativeProgram& p) {
    for (int i = 0; i < 10; ++i) {
      const int called = 1000 + 20 * i;
      const int now = 1010 + 1000 * i;
      p.Range("step", called, called + 20);
      p.Kernel("head", now, now + 50, /*launched=*/called + 7);
      p.Kernel(i < 6 ? "body" : "late", now + 50, now + 1000, /*launched=*/called + 17);
    }
  };
  for (const char* filter : {"-k head", "-k body", "--nvtx step --time 1ms:8.01ms"}) {
    EXPECT_NEAR(OfSynthetic(loop, filter).value("step_ns", 0.0), 1e6, 5e3) << filter;
  }
  EXPECT_EQ(PartsOf(OfSynthetic(loop, "-k head")).at("kernels"), 10'000);
  EXPECT_EQ(PartsOf(OfSynthetic(loop, "-k late")), (Times{{"kernels", 4000}}));
  EXPECT_EQ(OfSynthetic(loop, "-k late").value("steps", 0.0), 4);
  EXPECT_FALSE(OfSynthetic(loop, "--nvtx step --time 1ms:7.5ms").contains("step_ns"));
}

TEST_F(Diagnose, AKernelThatOutlastsItsRangeSavesInEveryInstance) {
  const DeviceInfo h100 =
      viewer::LoadOutline({box_ / "pageable_copy.klt"})->processes[0].devices[0];
  const auto savings_in_ranges_of = [&](int length) {
    box_.Write("synthetic.klt", Recording([&](NativeProgram& p) {
                 p.builder().description().SetDevice(h100);
                 for (int now = 1000; now < 31'000; now += 3000) {
                   p.Range("part", now, now + length);
                   p.Kernel("k", now + 20, now + 1020, /*launched=*/now + 15);
                   p.Call("cudaDeviceSynchronize", now + length + 10,
                          now + std::max(length + 20, 1030));
                 }
               }));
    return SavingsOf(Json::parse(Out("diagnose --format json synthetic.klt --nvtx part")));
  };
  EXPECT_NEAR(savings_in_ranges_of(100)["small_grid"], 9670, 10);
  // Here the CPU's work sets the length of each instance. Only a run's last work always counts.
  EXPECT_LT(savings_in_ranges_of(2000)["small_grid"], 1000);
}

TEST_F(Diagnose, WorkOutsideARangeIsNotIdleTimeInsideIt) {
  const auto fill = [](NativeProgram& p) {
    p.Kernel("before", 100, 5000);
    p.Range("part", 200, 3000);
    p.Kernel("inside", 5000, 7000, /*launched=*/300);
    p.Kernel("after", 7000, 9000, /*launched=*/3100);
    p.Kernel("inside", 9000, 9500, /*launched=*/3200);
  };
  EXPECT_EQ(PartsOf(OfSynthetic(fill, "--nvtx part")), (Times{{"kernels", 2000}}));
  EXPECT_EQ(PartsOf(OfSynthetic(fill, "-k inside")), (Times{{"kernels", 9500 - 295}}));
  ExpectRefusal("diagnose synthetic.klt --nvtx port", 1, "part");
  ExpectRefusal("diagnose synthetic.klt -k outside", 1, "inside");
  ExpectRefusal("diagnose synthetic.klt -k 'regex:('", 2, "(");
}

TEST_F(Diagnose, ADelayAtFirstUseIsWarmUpButOneBetweenPhasesIsNot) {
  const auto run = [&](const char* later_kernel) {
    return OfSynthetic([&](NativeProgram& p) {
      p.Call("cudaMalloc", 0, 100);
      p.Kernel("a", 1000, 2000);
      p.Kernel("b", 100'000, 101'000);
      p.Kernel(later_kernel, 101'000, 102'000);
      p.Kernel("b", 102'000, 103'000);
    });
  };
  EXPECT_EQ(PartsOf(run("a"))["warm_up"], 98'000);
  EXPECT_EQ(SavingsOf(run("b")), (Times{{"gpu_idle", 98'000}}));
}

TEST_F(Diagnose, AWaitIsNeedlessUnlessALargeResultIsRead) {
  const auto run = [&](uint64_t bytes) {
    return OfSynthetic([&](NativeProgram& p) {
      for (int64_t start = 100; start < 20'000; start += 200) {
        p.Kernel("k", start, start + 100);
        p.builder().Add(TransferEvent{
            {{0, 1, 7},
             NativeProgram::Us(start + 100, start + 101),
             p.Call("cudaMemcpy", start, start + 105)},
            {bytes, TransferKind::kDeviceToHost, MemoryKind::kDevice, MemoryKind::kPinned}});
      }
    });
  };
  EXPECT_EQ(SavingsOf(run(4)), (Times{{"needless_sync", 99 * 98}}));
  EXPECT_THAT(RulesOf(run(1 << 20)), Not(Contains("needless_sync")));
}

TEST_F(Diagnose, APageableCopySavesOnlyWhatKernelsDoNotHide) {
  const auto run = [&](int64_t kernel_end) {
    return OfSynthetic([&](NativeProgram& p) {
      p.Kernel("k", 100, kernel_end);
      p.Copy(TransferKind::kHostToDevice, 12'000'000, MemoryKind::kPageable, 1000, 11'000);
    });
  };
  EXPECT_EQ(SavingsOf(run(6000))["pageable_copy"], 4500);
  EXPECT_THAT(RulesOf(run(11'000)), IsEmpty());
}

TEST_F(Diagnose, ACacheThatFillsOnceIsNoAllocationLoop) {
  const auto run = [&](bool releases) {
    return OfSynthetic([&](NativeProgram& p) {
      int64_t now = 100;
      for (int step = 0; step < 40; ++step, now += 105) {
        if (step < 10) p.Call("cudaMalloc", now, now + 900), now += 900;
        if (step < 10 && releases) p.Call("cudaFree", now, now + 100), now += 100;
        p.Kernel("k", now + 5, now + 105);
      }
    });
  };
  EXPECT_THAT(RulesOf(run(true)), ElementsAre("allocation_in_loop"));
  EXPECT_THAT(RulesOf(run(false)), IsEmpty());
}

TEST_F(Diagnose, WithoutCallsIdleTimeHasNoCause) {
  const Json diagnosis = OfSynthetic([](NativeProgram& p) {
    p.has_calls = false;
    for (int64_t start = 0; start <= 10'000; start += 10) p.Kernel("k", start, start + 2);
  });
  EXPECT_EQ(PartsOf(diagnosis), (Times{{"kernels", 2002}, {"idle_unknown", 8000}}));
  EXPECT_EQ(SavingsOf(diagnosis), (Times{{"launch_bound", 7000}}));
  EXPECT_THAT(diagnosis["notes"].dump(), HasSubstr("needless_sync and allocation_in_loop cannot"));
}

TEST_F(Diagnose, OnlySmallGraphsAreLaunchBound) {
  const auto run = [&](int nodes) {
    return OfSynthetic([&](NativeProgram& p) {
      int64_t now = 0;
      for (int graph = 0; graph < 100; ++graph) {
        const uint64_t launch = p.Call("cudaGraphLaunch", now, now + 100);
        now += 100;
        for (int node = 1; node <= nodes; ++node, now += 5) {
          KernelEvent kernel = Launch("k", NativeProgram::Us(now, now + 2), launch);
          kernel.work.graph_node = node;
          p.builder().Add(kernel);
        }
      }
    });
  };
  // Tracing may have added 10 µs to the launch for each further node.
  EXPECT_NEAR(SavingsOf(run(4))["launch_bound"], 99 * (102 - 3 * 10), 30);
  EXPECT_THAT(RulesOf(run(50)), IsEmpty());
}

TEST_F(Diagnose, AGraphWithoutNodeIdsIsNotToldToBecomeOne) {
  const Json diagnosis = OfSynthetic([](NativeProgram& p) {
    for (int64_t now = 0; now < 30'000;) {
      const uint64_t launch = p.Call("cudaGraphLaunch", now, now + 5);
      for (int node = 0; node < 50; ++node, now += 6) {
        p.builder().Add(Launch("k", NativeProgram::Us(now + 5, now + 7), launch));
      }
    }
  });
  EXPECT_THAT(RulesOf(diagnosis), IsEmpty());
}

TEST_F(Diagnose, TheCostOfTracingAGraphIsNoFinding) {
  const Json diagnosis = OfSynthetic([](NativeProgram& p) {
    for (int64_t now = 0; now < 100'000; now += 1270) {
      const uint64_t launch = p.Call("cudaGraphLaunch", now, now + 260);
      for (int node = 0; node < 200; ++node) {
        p.builder().Add(
            Launch("k", NativeProgram::Us(now + 260 + 5 * node, now + 265 + 5 * node), launch));
      }
      p.Call("cudaStreamSynchronize", now + 261, now + 1265);
    }
  });
  EXPECT_THAT(RulesOf(diagnosis), IsEmpty());
  EXPECT_EQ(PartsOf(diagnosis)["profiler"], 78 * 250);
}

TEST_F(Diagnose, WorkThatTheTraceLacksIsNotIdleTime) {
  const Json backlog = OfSynthetic([](NativeProgram& p) {
    for (int64_t i = 0; i < 10; ++i)
      p.Kernel("k", 10'000 + 1000 * i, 11'000 + 1000 * i, 20 + 10 * i);
  });
  EXPECT_EQ(PartsOf(backlog), (Times{{"kernels", 10'000}, {"unrecorded", 10'000}}));
  EXPECT_THAT(backlog["notes"].dump(), HasSubstr("queued when the recording began"));

  const Json lost = OfSynthetic([](NativeProgram& p) {
    for (int64_t i = 0; i < 10; ++i) {
      p.Kernel("k", 10 + 4000 * i, 1010 + 4000 * i, 10 + 20 * i);
      if (i < 9) p.Call("cudaLaunchKernel", 15 + 20 * i, 20 + 20 * i);
    }
  });
  EXPECT_EQ(PartsOf(lost)["unrecorded"], 9 * 3000);
  EXPECT_EQ(PartsOf(lost)["idle_held"], 0);
  EXPECT_THAT(lost["notes"].dump(), HasSubstr("lacks the kernels of 9 launches"));
}

TEST_F(Diagnose, AWaitMayBeNeededWhereMemoryIsManaged) {
  const auto run = [&](const char* allocation) {
    return OfSynthetic([&](NativeProgram& p) {
      p.Call(allocation, 0, 50);
      for (int64_t start = 100; start < 20'000; start += 200) {
        p.Kernel("k", start, start + 100);
        p.Call("cudaDeviceSynchronize", start, start + 105);
      }
    });
  };
  EXPECT_THAT(RulesOf(run("cudaMalloc")), Contains("needless_sync"));
  EXPECT_THAT(RulesOf(run("cudaMallocManaged")), Not(Contains("needless_sync")));
}

TEST_F(Diagnose, DataThatTheCpuHadTimeToChangeIsNotRepeated) {
  const auto run = [&](int64_t pause) {
    return OfSynthetic([&](NativeProgram& p) {
      for (int64_t start = 100; start < 50'000; start += 2120 + pause) {
        p.Copy(TransferKind::kHostToDevice, 12'000'000, MemoryKind::kPinned, start, start + 1000);
        p.Kernel("k", start + 1010, start + 1100);
        p.Copy(TransferKind::kDeviceToHost, 12'000'000, MemoryKind::kPinned, start + 1110,
               start + 2110);
      }
    });
  };
  EXPECT_THAT(RulesOf(run(0)), ElementsAre("repeated_transfers"));
  EXPECT_THAT(run(2000).dump(), Not(HasSubstr("comes back")));
}

TEST_F(Diagnose, EachGpuHasItsOwnBreakdown) {
  const Json diagnosis = OfSynthetic([](NativeProgram& p) {
    p.Kernel("k", 1000, 9000);
    p.device = 1;
    p.builder().description().SetDevice({.index = 1});
    p.Kernel("k", 3000, 5000);
  });
  EXPECT_EQ(PartsOf(diagnosis["gpus"].at(0))["kernels"], 8000);
  EXPECT_EQ(PartsOf(diagnosis["gpus"].at(1))["kernels"], 2000);
  EXPECT_EQ(PartsOf(diagnosis)["kernels"], 5000);
  EXPECT_EQ(PartsOf(Of("synthetic.klt --device 1"))["kernels"], 2000);
}

TEST_F(Diagnose, AStragglerHasTheShortestCollectives) {
  const auto run = [&](int64_t extra, bool extra_collective) {
    return OfRanks([&](NativeProgram& p, int rank) {
      for (int64_t start = 100; start < 100'000; start += 10'000) {
        const int64_t computed = start + 9900 - (rank == 1 ? 0 : extra);
        p.Kernel("k", start, computed);
        p.Kernel("ncclDevKernel_AllReduce", computed, start + 10'000);
      }
      if (extra_collective && rank == 0) p.Kernel("ncclDevKernel_Broadcast", 200, 300);
    });
  };
  for (const bool extra_collective : {false, true}) {
    const Json diagnosis = run(4000, extra_collective);
    EXPECT_EQ(SavingsOf(diagnosis), (Times{{"straggler_rank", 10 * 4000 / 2}}));
    EXPECT_THAT(diagnosis["findings"][0]["evidence"], HasSubstr("waits for rank 1"));
  }
  EXPECT_THAT(RulesOf(run(100, false)), IsEmpty());
}

TEST_F(Diagnose, AWaitAtABarrierIsNotTheCpusFault) {
  // Rank 0 has more GPU work.
  const Json unnamed = OfRanks([](NativeProgram& p, int rank) {
    for (int64_t start = 100; start < 100'000; start += 10'000) {
      p.Kernel("k", start, start + (rank == 0 ? 9990 : 3990));
    }
  });
  EXPECT_EQ(SavingsOf(unnamed), (Times{{"straggler_rank", 10 * 6000 / 2}}));
  // It has more CPU work, which only the ranges tell.
  const Json named = OfRanks([](NativeProgram& p, int rank) {
    for (int64_t start = 100; start < 100'000; start += 10'000) {
      p.Kernel("k", start, start + 4000);
      p.Range("MPI_Barrier", start + (rank == 0 ? 9980 : 4000), start + 9990);
    }
  });
  EXPECT_THAT(RulesOf(named), ElementsAre("straggler_rank"));
  EXPECT_THAT(named["findings"][0]["evidence"],
              AllOf(HasSubstr("waits for rank 0"), HasSubstr("CPU")));
}

TEST_F(Diagnose, AnEmptyCaptureSaysWhy) {
  const Json empty = OfSynthetic([](NativeProgram& p) { p.Range("only the CPU", 0, 100); });
  EXPECT_THAT(RulesOf(empty), IsEmpty());
  EXPECT_TRUE(empty["wall_ns"].is_null());
  EXPECT_THAT(Out("diagnose synthetic.klt"), HasSubstr("no GPU work"));
}

TEST_F(Diagnose, TheTerminalViewFitsAndAddsUp) {
  for (const size_t width : {40, 80, 120}) {
    setup_ = "export COLUMNS=" + std::to_string(width);
    std::istringstream text(Out("diagnose straggler_rank.klt"));
    double percent = 0;
    for (std::string line; std::getline(text, line);) {
      EXPECT_LE(viewer::DisplayWidth(line), width) << line;
      const size_t sign = line.find('%');
      const bool is_part = line.starts_with("    ") && line[4] != ' ' && sign != std::string::npos;
      if (is_part) percent += std::stod(line.substr(line.rfind(' ', sign)));
    }
    EXPECT_NEAR(percent, 100, 1e-9);
  }
}

TEST_F(Diagnose, ImportedTraces) {
  setup_ = "data=$SOURCE/../shared/data";
  if (box_.Run(setup_ + "; test -d \"$data\"").status != 0)
    GTEST_SKIP() << "../shared/data is absent";
  Out("import \"$data\"/kineto/rank0.json.gz -o rank0.klt");
  Out("import \"$data\"/kineto/rank1.json.gz -o rank1.klt");
  const Json job = Of("rank0.klt rank1.klt");
  EXPECT_THAT(RulesOf(job),
              AllOf(Contains("exposed_communication"), Not(Contains("straggler_rank"))));
  EXPECT_GT(PartsOf(job)["communication"], 300'000);
  EXPECT_EQ(PartsOf(job)["warm_up"], 0);  // They were captured in the middle of a run.
  Out("import \"$data\"/nsys/power_iteration.sqlite -o power.klt");
  const Json power = Of("power.klt");
  ASSERT_THAT(RulesOf(power), ElementsAre("gpu_idle"));
  EXPECT_THAT(power["findings"][0]["evidence"], HasSubstr("'IO #'"));
}

}  // namespace
}  // namespace klt::test
