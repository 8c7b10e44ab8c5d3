// The links between work, calls and ranges, and what filters select. The traces are synthetic.
#include "viewer_cli/model/model.h"

#include <random>

#include "tests/cli/fixture.h"
#include "viewer_cli/analysis/stats/nsys_ranges.h"
#include "viewer_cli/model/range_owners.h"
#include "viewer_cli/model/selection.h"
#include "viewer_cli/trace/load.h"

namespace klt::test {
namespace {

using viewer::kNoEvent;

constexpr uint32_t kMain = 100;
constexpr uint32_t kHelper = 101;

void AddLaunch(ChunkBuilder& builder, uint32_t thread, int64_t at_ns, uint64_t correlation,
               std::string_view name = "k") {
  builder.Add(CallEvent{thread, At(at_ns, at_ns + 3), correlation, "cudaLaunchKernel"});
  builder.Add(Launch(name, At(at_ns + 5000, at_ns + 5004), correlation));
}

class Modelled : public Cli {
 protected:
  viewer::Model Load(const std::function<void(ChunkBuilder&)>& fill) {
    box_.Write("synthetic.klt", Synthetic(fill));
    return viewer::Model(*viewer::LoadTrace({box_ / "synthetic.klt"}));
  }

  // The main thread has ranges that nest or cross, and a helper thread launches too.
  viewer::Model LoadRandom(uint32_t seed) {
    return Load([seed](ChunkBuilder& builder) {
      std::mt19937 random(seed);
      std::vector<uint64_t> correlations(400);
      std::iota(correlations.begin(), correlations.end(), 1);
      if (seed % 2 == 0) std::shuffle(correlations.begin(), correlations.end(), random);
      for (int64_t i = 1; i <= 200; ++i) {
        const auto length = static_cast<int64_t>(random() % (2 << random() % 10));
        builder.Add(RangeEvent{kMain, At(10 * i, 10 * i + length), "r" + std::to_string(i)});
        AddLaunch(builder, kMain, 10 * i + 2, correlations[2 * i - 2]);
        AddLaunch(builder, kHelper, 10 * i + static_cast<int64_t>(random() % 7),
                  correlations[2 * i - 1]);
      }
    });
  }
};

TEST_F(Modelled, WorkIsLinkedToItsCallInWhateverOrderTheyCome) {
  for (uint32_t seed = 1; seed <= 4; ++seed) {
    const viewer::Model model = LoadRandom(seed);
    size_t visits = 0;
    model.ForEachCall([&](const viewer::Call& call, std::span<const viewer::GpuWork> submitted) {
      ASSERT_EQ(submitted.size(), 1);
      EXPECT_EQ(submitted[0].correlation, call.correlation);
      EXPECT_EQ(model.links().CallOf(submitted[0].id), call.id);
      ++visits;
    });
    EXPECT_EQ(visits, 400);
    EXPECT_EQ(model.links().Find({0, 401}), kNoEvent);
  }
}

TEST_F(Modelled, EveryWayOfAskingWhichRangesOwnALaunchAgrees) {
  for (uint32_t seed = 1; seed <= 6; ++seed) {
    const viewer::Model model = LoadRandom(seed);
    const viewer::RangeOwners& owners = model.owners();
    std::vector<uint32_t> work_ids(model.work.count());
    std::iota(work_ids.begin(), work_ids.end(), 0);
    std::vector<std::vector<uint32_t>> by_path(model.ranges.count());
    for (const uint32_t id : work_ids) {
      for (const uint32_t range : owners.PathOf(model, model.links().CallOf(id)))
        by_path[range].push_back(id);
    }
    std::map<std::string, size_t> in_tree;
    for (const Json& row : Rows("stats -r nvtx_tree synthetic.klt", "nvtx_tree"))
      in_tree[row["name"]] = row["kernels"];
    const viewer::OwnedWork owned(model, work_ids);
    for (const viewer::Range& range : model.ranges) {
      const std::string& name = model.texts[range.name];
      EXPECT_EQ(owned.Of(range), by_path[range.id]) << name;
      EXPECT_EQ(in_tree.at(name), by_path[range.id].size()) << name;
      EXPECT_EQ(Select(model, {.range = name})->work.count(), by_path[range.id].size()) << name;
    }
  }
}

TEST_F(Modelled, NsysRangesAgreeWithANaiveSearch) {
  for (uint32_t seed = 1; seed <= 6; ++seed) {
    const viewer::Model model = LoadRandom(seed);
    size_t visits = 0;
    ForEachWithNsysRanges(
        model, [&](const viewer::Call& call, const auto&, std::span<const size_t> open) {
          std::vector<size_t> expected;
          for (const viewer::Range& range : model.ranges) {
            if (range.thread == call.thread && range.time.start_ns <= call.time.start_ns &&
                call.time.end_ns <= range.time.end_ns) {
              expected.push_back(range.id);
            }
          }
          ++visits;
          EXPECT_EQ(std::vector(open.begin(), open.end()), expected) << "seed " << seed;
        });
    EXPECT_EQ(visits, 400);
  }
}

TEST_F(Modelled, CountersFollowTheKernelUnlessASelectedLaunchHasItsOwn) {
  Load([](ChunkBuilder& builder) {
    const auto profile = [&](const char* name, uint64_t correlation) {
      builder.Add(CountersEvent{.correlation = correlation,
                                .launch = correlation,
                                .kernel_name = name,
                                .method = CounterMethod::kKernelReplay,
                                .metrics = {{"m", ""}},
                                .values = {1},
                                .ran_apart = true});
    };
    uint64_t correlation = 0;
    for (const char* name : {"warmed", "twice", "outside", "warmed", "twice"}) {
      ++correlation;
      AddLaunch(builder, kMain, static_cast<int64_t>(100 * correlation), correlation, name);
      if (correlation != 4) profile(name, correlation);
    }
    builder.Add(RangeEvent{kMain, At(350, 600), "bench"});
  });
  for (const std::string filter : {"--nvtx bench", "--time 5350ns:6us"}) {
    EXPECT_EQ(Out("raw synthetic.klt --metrics m --format csv " + filter + " | cut -d, -f1,2"),
              "Launch,Kernel\n1,warmed\n5,twice\n")
        << filter;
  }
}

TEST_F(Modelled, ACapturedRangeIsDiagnosedWithItsStallsAndWithoutItsCapture) {
  Load([](ChunkBuilder& builder) {
    constexpr uint64_t kNode = (uint64_t{1} << 32) + 1;
    builder.Add(GraphNodeEvent{.node = kNode, .scope = {{.name = "step"}}});
    builder.Add(CallEvent{kMain, At(100, 200), 1, "cudaLaunchKernel"});
    builder.Add(RangeEvent{kMain, At(0, 300'000), "step"});
    builder.Add(CallEvent{kMain, At(400'100, 400'200), 2, "cudaGraphLaunch"});
    KernelEvent node = Launch("k", At(400'300, 410'000), 2);
    node.work.graph_node = kNode;
    builder.Add(node);
    builder.Add(RangeEvent{kMain, At(400'000, 410'000), "step"});
    builder.Add(RangeEvent{kMain, At(310'000, 360'000), "step"});
  });
  EXPECT_THAT(Out("diagnose synthetic.klt --nvtx step"),
              testing::HasSubstr("Wall time     60.0 µs"));
}

TEST_F(Modelled, AnEmptyTraceNamesTheOptionThatKeptItSo) {
  for (const auto& [options, words] :
       {std::pair("--profile-from-start=off", "did not call cudaProfilerStart"),
        {"--duration=1ms --from-a-later-release", "--duration count from"},
        {"--dormant", "stayed dormant"}}) {
    Load([&options = options](ChunkBuilder& builder) {
      ProcessInfo info = builder.description().process();
      info.options = options;
      info.has_windows = true;
      builder.description().SetProcess(info);
    });
    ExpectRefusal("timeline synthetic.klt", 1, words);
  }
}

class LargeTrace : public Cli {
 protected:
  void Make(const std::string& arguments) {
    ASSERT_EQ(box_.Run("$BUILD/libexec/synthetic " + arguments).status, 0);
  }
};

TEST_F(LargeTrace, ReadsTheSameOnOneCoreAsOnAll) {
  Make("120000 t.klt operators ranks=3 sampled");
  for (const std::string command : {"stats", "diagnose --format json", "counters",
                                    "timeline --nvtx backward/2", "diff t.klt"}) {
    // Under this limit the reader starts no thread.
    EXPECT_EQ(Out(command + " t.klt"),
              box_.Run("ulimit -v 500000; kernelight " + command + " t.klt").out)
        << command;
  }
}

TEST_F(LargeTrace, IsListedInTheMemoryThatItsSummaryNeeds) {
  Make("100000 t.klt operators");
  setup_ = "ulimit -v 90000; set -o pipefail";
  for (const auto& [command, lines] : {std::pair("timeline --list", 300'000),
                                       {"timeline --format json", 300'000},
                                       {"stats -r cuda_gpu_trace -f csv", 100'000},
                                       {"stats -r cuda_api_trace", 100'000}}) {
    EXPECT_GT(std::stoi(Out(std::string(command) + " t.klt | wc -l")), lines) << command;
  }
}

TEST_F(LargeTrace, EndsWithAMessageWhereverMemoryRunsOut) {
  Make("60000 t.klt operators shapes=60000");
  size_t failures = 0;
  for (int megabytes = 24; megabytes <= 90; megabytes += 6) {
    setup_ = "ulimit -v " + std::to_string(megabytes * 1000);
    for (const char* command : {"timeline t.klt", "export t.klt -f -o t.json"}) {
      const Outcome outcome = Run(command);
      if (outcome.status == 0) continue;
      ++failures;
      EXPECT_EQ(outcome.status, 1) << megabytes;
      EXPECT_THAT(outcome.err, StartsWith("kernelight: out of memory.")) << megabytes;
    }
    EXPECT_EQ(box_.Run("rm -f t.json; ls -A").out, "matmul.klt\nt.klt\nvector_add.klt\n");
  }
  EXPECT_GT(failures, 0);
}

TEST_F(Cli, ShowsProgressOnlyOnATerminalAndErasesIt) {
  // A comment waits three seconds for a trace that is locked.
  const std::string slow = "flock matmul.klt kernelight comment matmul.klt note";
  const std::string message = "kernelight: matmul.klt is still being written";
  EXPECT_THAT(box_.Run(slow).err, StartsWith(message));
  EXPECT_THAT(
      box_.Run("script -qc '" + slow + "' /dev/null </dev/null").out,
      AllOf(StartsWith("\r\033[Kkernelight: working ("), HasSubstr(" s)\r\033[K" + message)));
}

}  // namespace
}  // namespace klt::test
