// The tree of ranges, memory use, ranks and capture windows. Traces are synthetic, except for
// emit_nvtx.klt, which comes from an H100.
#include "tests/cli/fixture.h"

namespace klt::test {
namespace {

using ::testing::ContainsRegex;

class Views : public Cli {
 protected:
  void Make(const std::function<void(ChunkBuilder&)>& fill) {
    box_.Write("synthetic.klt", Synthetic(fill));
  }

  // By path, joined with slashes.
  std::map<std::string, Json> Tree(const std::string& arguments = "synthetic.klt") const {
    std::map<std::string, Json> nodes;
    for (const Json& row : Rows("stats -r nvtx_tree " + arguments, "nvtx_tree")) {
      std::string path;
      for (const Json& name : row["path"]) path += "/" + name.get<std::string>();
      EXPECT_TRUE(nodes.emplace(path.substr(1), row).second) << path;
    }
    return nodes;
  }
};

void AddRange(ChunkBuilder& builder, uint32_t thread, Interval time, std::string_view name,
              RangeStyle style = RangeStyle::kPushPop) {
  builder.Add(RangeEvent{.thread = thread, .time = time, .name = name, .style = style});
}

// A call at `at_ns`, which is also its correlation, and its kernel much later.
void AddLaunchLasting(ChunkBuilder& builder, uint32_t thread, int64_t at_ns, int64_t gpu_ns) {
  builder.Add(
      CallEvent{thread, At(at_ns, at_ns + 1), static_cast<uint64_t>(at_ns), "cudaLaunchKernel"});
  builder.Add(Launch("k", At(at_ns + 5000, at_ns + 5000 + gpu_ns), at_ns));
}

void Describe(ChunkBuilder& builder, const std::function<void(ProcessInfo&)>& change) {
  ProcessInfo info = builder.description().process();
  change(info);
  builder.description().SetProcess(info);
}

std::vector<Json> Figures(const Json& node) {
  return {node["count"],   node["total_ns"], node["self_ns"],
          node["wait_ns"], node["gpu_ns"],   node["kernels"]};
}

using Numbers = std::vector<Json>;

TEST_F(Views, TheTreeCountsNothingTwice) {
  Make([](ChunkBuilder& builder) {
    AddRange(builder, 1, At(0, 1000), "step");
    AddRange(builder, 1, At(100, 300), "layer");
    AddRange(builder, 1, At(300, 400), "layer");
    AddRange(builder, 1, At(350, 350), "here", RangeStyle::kMark);
    AddRange(builder, 1, At(1000, 1100), "layer");
    AddLaunchLasting(builder, 1, 50, 1);
    AddLaunchLasting(builder, 1, 150, 10);
    AddLaunchLasting(builder, 1, 300, 100);
    AddLaunchLasting(builder, 1, 2000, 7);
    builder.Add(CallEvent{1, At(160, 161), 160, "cudaLaunchKernel"});
    builder.Add(Launch("k", {}, 160));
    builder.Add(CallEvent{1, At(200, 240), 2, "cudaStreamSynchronize"});
    builder.Add(CallEvent{1, At(205, 235), 2, "cuStreamSynchronize"});
    for (const auto& [at, memory] :
         {std::pair(500, MemoryKind::kPageable), {600, MemoryKind::kPinned}}) {
      builder.Add(CallEvent{1, At(at, at + 30), at + 0U, "cudaMemcpyAsync"});
      builder.Add(TransferEvent{{.time = At(at, at + 1000), .correlation = at + 0U},
                                {8, TransferKind::kDeviceToHost, MemoryKind::kDevice, memory}});
    }
  });
  auto tree = Tree();
  EXPECT_EQ(tree.size(), 4);
  EXPECT_EQ(Figures(tree["step"]), (Numbers{1, 1000, 700, 70, 2111, 4}));
  EXPECT_EQ(Figures(tree["step/layer"]), (Numbers{2, 300, 300, 40, 110, 3}));
  EXPECT_EQ(Figures(tree["layer"]), (Numbers{1, 100, 100, 0, 0, 0}));
  EXPECT_TRUE(tree["step/layer/here"]["total_ns"].is_null());
  EXPECT_TRUE(Tree("synthetic.klt -k k")["step"]["wait_ns"].is_null());
  EXPECT_THAT(Out("stats synthetic.klt"),
              AllOf(HasSubstr("\n  layer "), HasSubstr("7 ns of GPU work was submitted outside")));
}

TEST_F(Views, RangesThatCrossOthersStandAlone) {
  Make([](ChunkBuilder& builder) {
    AddRange(builder, 1, At(0, 100), "a");
    AddRange(builder, 1, At(10, 20), "nested", RangeStyle::kStartEnd);
    AddRange(builder, 1, At(50, 250), "request", RangeStyle::kStartEnd);
    AddRange(builder, 1, At(55, 260), "request", RangeStyle::kStartEnd);
    AddRange(builder, 1, At(60, 90), "b");
    AddLaunchLasting(builder, 1, 15, 1);
    AddLaunchLasting(builder, 1, 70, 10);
    AddLaunchLasting(builder, 1, 200, 100);
    AddLaunchLasting(builder, 1, 300, 1000);
  });
  auto tree = Tree();
  EXPECT_EQ(Figures(tree["a"]), (Numbers{1, 100, 60, 0, 11, 2}));
  EXPECT_EQ(tree["a/nested"]["gpu_ns"], 1);
  EXPECT_EQ(tree["a/b"]["gpu_ns"], 10);
  EXPECT_EQ(Figures(tree["request"]), (Numbers{2, 405, nullptr, 0, 110, 2}));
  EXPECT_EQ(tree["request"]["overlapping"], 1);
}

TEST_F(Views, BackwardThreadsCountOnceAndWorkersKeepTheirOwn) {
  Make([](ChunkBuilder& builder) {
    AddRange(builder, 100, At(0, 1000), "backward");
    AddLaunchLasting(builder, 100, 10, 1);
    AddRange(builder, 2, At(100, 500), "autograd::engine::evaluate_function: A, op_id = 1");
    AddRange(builder, 3, At(300, 600), "autograd::engine::evaluate_function: A, op_id = 2");
    AddLaunchLasting(builder, 2, 150, 10);
    AddLaunchLasting(builder, 3, 350, 100);
    AddLaunchLasting(builder, 4, 700, 1000);
    builder.Add(CallEvent{4, At(710, 790), 1, "cudaStreamSynchronize"});
    AddRange(builder, 5, At(800, 900), "load");
  });
  auto tree = Tree();
  EXPECT_EQ(Figures(tree["backward"]), (Numbers{1, 1000, 500, 0, 1111, 4}));
  EXPECT_EQ(tree["backward/autograd::engine::evaluate_function: A"]["gpu_ns"], 110);
  EXPECT_EQ(tree["load"]["depth"], 0);

  Make([](ChunkBuilder& builder) {
    AddRange(builder, 100, At(0, 1000), "one");
    AddRange(builder, 2, At(100, 500), "two");
    for (const uint32_t thread : {100, 2, 3})
      AddLaunchLasting(builder, thread, 200 + thread, thread);
  });
  tree = Tree();
  EXPECT_EQ(tree["one"]["gpu_ns"], 100);
  EXPECT_EQ(tree["two"]["gpu_ns"], 2);
}

TEST_F(Views, ASpanOfTimeIsSharedOutAsTheWholeTraceIs) {
  Make([](ChunkBuilder& builder) {
    for (int64_t at_ns = 10; at_ns < 100; at_ns += 10) AddLaunchLasting(builder, 100, at_ns, 1);
    AddRange(builder, 100, At(1000, 9000), "backward");
    // In the span, only the loader and a thread without ranges launch. The worker's range is
    // earlier.
    AddRange(builder, 2, At(1100, 1500), "load");
    AddLaunchLasting(builder, 2, 1200, 10);
    AddLaunchLasting(builder, 3, 1300, 100);
    AddRange(builder, 4, At(100, 200), "work");
    AddLaunchLasting(builder, 4, 1400, 1000);
  });
  for (const char* filter : {"", " --time 900ns:9us"}) {
    EXPECT_EQ(Tree(std::string("synthetic.klt") + filter)["backward"]["gpu_ns"], 100) << filter;
  }
}

TEST_F(Views, DeepAndWideTreesStayShort) {
  constexpr int kDepth = 50'000;
  Make([](ChunkBuilder& builder) {
    for (int i = 0; i < kDepth; ++i) AddRange(builder, 1, At(i, 2 * kDepth - i), "deep");
    for (int i = 0; i < 500; ++i) AddRange(builder, 2, At(i, i + 1), "wide " + std::to_string(i));
    AddLaunchLasting(builder, 1, kDepth, 9);
  });
  const std::string text = Out("stats synthetic.klt -r nvtx_tree");
  EXPECT_LT(std::count(text.begin(), text.end(), '\n'), 50);
  EXPECT_THAT(text,
              AllOf(ContainsRegex("\n4[0-9][0-9] more"), HasSubstr("deep +1"), HasSubstr("--all")));
  EXPECT_THAT(Out("stats synthetic.klt -r nvtx_tree -f csv | grep ',49999,PushPop'"),
              AllOf(HasSubstr("deep > … > deep"), HasSubstr(",1,2,2,0,9,9,")));
}

TEST_F(Views, EmitNvtxReadsByOperator) {
  box_.Run("cp \"$SOURCE\"/tests/recordings/emit_nvtx.klt .");
  auto tree = Tree("emit_nvtx.klt");
  int64_t gpu_ns = 0;
  for (const Json& row : Rows("stats emit_nvtx.klt --nvtx step -r cuda_gpu_sum", "cuda_gpu_sum")) {
    gpu_ns += row["total_ns"].get<int64_t>();
  }
  EXPECT_EQ(tree["step"]["gpu_ns"], gpu_ns);
  EXPECT_EQ(tree["step/forward/aten::linear"]["count"], 3 * 2);
  EXPECT_EQ(tree["step/backward/autograd::engine::evaluate_function: ReluBackward0"]["kernels"], 3);
  // The same work without emit_nvtx, in two steps instead of three.
  EXPECT_EQ(tree["step/backward"]["kernels"], 3 * 10);
  EXPECT_EQ(tree["warm-up/backward"]["kernels"], 2 * 10);
  EXPECT_EQ(Rows("stats emit_nvtx.klt --nvtx aten::relu", "cuda_gpu_kern_sum").at(0)["count"], 3);
}

TEST_F(Views, GraphNodesStandUnderTheirLaunchAndCaptureRanges) {
  Make([](ChunkBuilder& builder) {
    constexpr uint64_t kGraph = uint64_t{3} << 32;
    builder.Add(GraphNodeEvent{kGraph + 1, 0, {{"model"}, {"attention"}}});
    builder.Add(GraphNodeEvent{kGraph + 2, 0, {{"model"}}});
    AddRange(builder, 1, At(0, 1000), "replay");
    for (const int at : {100, 200, 300})
      builder.Add(CallEvent{1, At(at, at + 5), at + 0U, "cudaGraphLaunch"});
    for (const int at : {100, 200}) {
      for (const int node : {1, 2}) {
        KernelEvent kernel = Launch("k", At(at + 20 * node, at + 21 * node), at);
        kernel.work.graph_node = kGraph + node;
        builder.Add(kernel);
      }
    }
    builder.Add(KernelEvent{.work = {.time = At(400, 500), .correlation = 300},
                            .name = "[CUDA graph 5]",
                            .whole_graph = 5});
  });
  auto tree = Tree();
  EXPECT_EQ(Figures(tree["replay"]), (Numbers{1, 1000, 1000, 0, 106, 4}));
  EXPECT_EQ(Figures(tree["replay/model"]), (Numbers{2, nullptr, nullptr, nullptr, 6, 4}));
  EXPECT_EQ(tree["replay/model/attention"]["gpu_ns"], 2);
  EXPECT_EQ(tree["replay/model/attention"]["captured"], 1);
  const Json node = Rows("timeline synthetic.klt --nvtx attention", "events").at(1);
  EXPECT_EQ((Numbers{node["graph"], node["graph_node"], node["captured_in"]}),
            (Numbers{3, 1, Json::array({"model", "attention"})}));
  EXPECT_EQ(Rows("stats synthetic.klt --nvtx attention", "cuda_gpu_kern_sum").at(0)["total_ns"], 2);
  EXPECT_THAT(Out("timeline synthetic.klt --list"), HasSubstr("3:1 model > attention"));
  EXPECT_EQ(Rows("timeline synthetic.klt", "events").back()["kind"], "graph");
  EXPECT_THAT(Out("stats synthetic.klt -r cuda_gpu_sum -f csv"),
              HasSubstr("CUDA_GRAPH,[CUDA graph 5]"));
  EXPECT_THAT(Out("stats synthetic.klt -r nvtx_kern_sum,cuda_kern_exec_sum"),
              Not(HasSubstr("graph 5")));
}

TEST_F(Views, StartUpAndOutliersArePointedOut) {
  const auto fill = [](ChunkBuilder& builder) {
    builder.Add(CallEvent{1, At(0, 9'000'010), 1, "cudaMalloc"});
    for (const int at : {10'000'000, 11'000'000})
      builder.Add(CallEvent{1, At(at, at + 10), 2, "cudaMalloc"});
  };
  Make(fill);
  EXPECT_THAT(Out("stats synthetic.klt"),
              AllOf(HasSubstr("cudaMalloc 9.00 ms"), HasSubstr("300,001×")));
  Make([&](ChunkBuilder& builder) {
    fill(builder);
    builder.Add(SpanEvent{SpanKind::kCudaStartup, 1, At(5, 9'000'005)});
    builder.Add(SpanEvent{SpanKind::kProfilerSetup, 1, At(1'000'000, 2'000'000)});
  });
  EXPECT_THAT(Out("stats synthetic.klt"), AllOf(ContainsRegex("8.00 ms +3 .* 8.00 ms +cudaMalloc"),
                                                HasSubstr("had to start CUDA")));
  const Json call = Rows("stats synthetic.klt", "cuda_api_sum").at(0);
  EXPECT_EQ(call["total_ns"], 8'000'030);
  EXPECT_EQ(call["startup_ns"], 8'000'000);
}

TEST_F(Views, MemoryUseHasItsPeakAndNeverGoesNegative) {
  Make([](ChunkBuilder& builder) {
    const auto add = [&](int64_t at, uint64_t address, uint64_t bytes, bool is_release) {
      builder.Add(
          AllocationEvent{kStart + at, 0, address, bytes, 0, MemoryKind::kDevice, is_release});
    };
    add(10, 0x900, 5000, true);
    add(20, 0x100, 100, false);
    add(30, 0x200, 50, false);
    add(40, 0x100, 100, true);
    add(50, 0x100, 70, false);
    builder.Add(AllocationEvent{kStart + 60, 0, 0x300, 8, 0, MemoryKind::kPinned});
    AddRange(builder, 1, At(0, 100), "outer");
    AddRange(builder, 1, At(25, 35), "inner");
  });
  const Json rows = Rows("stats synthetic.klt -r cuda_memory_usage", "cuda_memory_usage");
  ASSERT_EQ(rows.size(), 2);
  const Json& row = rows[1];
  EXPECT_EQ((Numbers{row["kind"], row["allocations"], row["releases"], row["peak_bytes"],
                     row["peak_ns"], row["peak_range"], row["unreleased_bytes"]}),
            (Numbers{"device", 3, 2, 150, 30, "inner", 120}));
  EXPECT_THAT(Out("stats synthetic.klt"),
              HasSubstr("1 release is of memory that was allocated before"));
}

TEST_F(Views, RanksLabelOrderAndFilterProcesses) {
  std::string job;
  for (const int rank : {1, 0}) {
    job += Synthetic(
        [&](ChunkBuilder& builder) {
          Describe(builder, [&](ProcessInfo& info) {
            info.pid = 7;  // As on two hosts.
            info.environment = {"RANK=" + std::to_string(rank)};
          });
          for (const int at : {100, 200}) {
            AddRange(builder, 1, At(at, at + 50), "step");
            AddLaunchLasting(builder, 1, at + 10, at + rank);
          }
        },
        50 + rank);
  }
  box_.Write("synthetic.klt", job);
  const Outcome timeline = Run("timeline synthetic.klt");
  EXPECT_THAT(timeline.out,
              ContainsRegex("rank 0 .process 7., thread.*rank 1 .process 7., thread"));
  EXPECT_THAT(timeline.err, HasSubstr("2 different clocks"));
  EXPECT_EQ(Rows("info synthetic.klt", "processes").at(0)["rank"], 0);
  EXPECT_EQ(Rows("info synthetic.klt --rank 1", "processes").size(), 1);
  EXPECT_EQ(Rows("timeline synthetic.klt --rank 1", "events").at(0)["rank"], 1);
  EXPECT_EQ(Tree("synthetic.klt --rank 1")["step"]["gpu_ns"], 101 + 201);
  EXPECT_EQ(Tree("synthetic.klt --nvtx step/1")["step"]["gpu_ns"], 200 + 201);
  ExpectRefusal("stats synthetic.klt --rank 2", 1, "The ranks are: 0, 1");
}

TEST_F(Views, TimeBetweenWindowsIsNeitherIdleNorARangesTime) {
  std::string paused;
  ChunkBuilder builder(1, 1,
                       {.read_clock =
                            [] {
                              return ClockSnapshot{kStart, kStart};
                            },
                        .write = [&](std::string_view chunk) { paused += chunk; }});
  builder.description().SetProcess({.pid = 1, .start_ns = kStart, .has_windows = true});
  for (const int at : {100, 100'000}) {
    builder.description().SetWindow(At(at, at + 6000));
    AddLaunchLasting(builder, 1, at + 10, 500);
  }
  AddRange(builder, 1, At(0, 200'000), "run");
  builder.Flush();
  box_.Write("synthetic.klt", paused);
  EXPECT_EQ(Run("stats synthetic.klt").err, "");
  EXPECT_EQ(Rows("info synthetic.klt", "processes").at(0)["state"], "paused");
  EXPECT_EQ(Rows("info synthetic.klt", "windows").at(1)["end_ns"], 106'000);
  EXPECT_EQ(Tree()["run"]["total_ns"], 12'000);
  EXPECT_THAT(Out("timeline synthetic.klt"), HasSubstr("93.9 µs of time that was not recorded"));
  EXPECT_THAT(Out("timeline synthetic.klt --no-fold"),
              AllOf(HasSubstr("··········"), HasSubstr("· not recorded")));
}

TEST_F(Views, AnEmptyCaptureSaysWhy) {
  for (const auto& [options, reason] : std::map<std::string, std::string>{
           {"", "never used CUDA"},
           {"--trace=nvtx", "--trace left GPU work out"},
           {"--capture-range=cudaProfilerApi", "did not call cudaProfilerStart"},
           {"--nvtx-capture=epoch", "no NVTX range named 'epoch'"},
           {"--delay=30", "ended before that window"},
           {"--dormant", "kernelight ctl start"}}) {
    Make([&options = options](ChunkBuilder& builder) {
      Describe(builder, [&](ProcessInfo& info) {
        info.options = options;
        info.has_windows = !options.empty() && !options.starts_with("--trace");
      });
    });
    for (const std::string command : {"stats", "stats -f csv", "info", "timeline --list"}) {
      EXPECT_THAT(Run(command + " synthetic.klt").err, HasSubstr(reason)) << command;
    }
    for (const std::string command : {"timeline", "counters", "stats -k k"}) {
      ExpectRefusal(command + " synthetic.klt", 1, reason);
    }
  }
  Make([](ChunkBuilder& builder) {
    Describe(builder, [](ProcessInfo& info) { info.options = "--trace=gpu"; });
    builder.Add(Launch("k", At(0, 10), 1));
  });
  EXPECT_THAT(Out("stats synthetic.klt"), HasSubstr("None.\n--trace left CUDA calls out"));
  ExpectRefusal("stats synthetic.klt --nvtx step", 1, "--nvtx cannot work: --trace left NVTX");
  EXPECT_THAT(Run("stats synthetic.klt --time 1s:").err, HasSubstr("no events pass these filters"));
}

}  // namespace
}  // namespace klt::test
