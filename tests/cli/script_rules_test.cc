// The rules for Python scripts: on real recordings of workloads/mistakes, and on synthetic scripts
// whose answers can be worked out by eye.
#include "proto/slice_kinds.h"
#include "tests/cli/python_program.h"
#include "viewer_cli/analysis/diagnosis/script/constant_uploads.h"
#include "viewer_cli/model/kernel_kinds.h"

namespace klt::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using viewer::FactsOfKernel;
using viewer::KernelKind;
using viewer::Precision;

constexpr const char* kAdd = "void at::native::vectorized_elementwise_kernel<4, at::native::add>()";
constexpr const char* kCopy =
    "void at::native::elementwise_kernel<128, 2, "
    "gpu_kernel_impl_nocast<direct_copy_kernel_cuda>>()";
constexpr const char* kProduct = "nvjet_tst_128x256_64x4_2x1_v_bz_TNT";
constexpr const char* kOddProduct =
    "void cutlass::Kernel2<cutlass_75_tensorop_bf16_s1688gemm_bf16_128x128_tn_align1>()";

PythonStack InLoop(uint32_t line) { return Line({}, "/home/a/train.py", line); }

// As "needless_sync:12".
std::vector<std::string> FindingsOf(const Json& diagnosis) {
  std::vector<std::string> findings;
  for (const Json& finding : diagnosis.at("findings")) {
    const int line = finding.contains("source") ? finding["source"]["line"].get<int>() : 0;
    findings.push_back(finding["rule"].get<std::string>() + ":" + std::to_string(line));
  }
  return findings;
}

double SavedMs(const Json& diagnosis, size_t finding) {
  return diagnosis["findings"].at(finding).at("saved_per_step_ns").get<double>() / kMs;
}

void Spend(Program& p, int64_t ns, std::string_view state, PythonStack stack) {
  const int64_t start_ns = p.cpu_ns();
  p.Compute(ns);
  p.out().Add(SliceEvent{.track = {.kind = slice::kThreadState, .thread = 100},
                         .time = At(start_ns, p.cpu_ns()),
                         .name = state,
                         .python_stack = std::move(stack)});
}

// The call returns only when the copy has ended, as it may on an idle GPU.
void SlowUpload(Program& p, MemoryKind source, uint64_t bytes, PythonStack stack) {
  const uint64_t correlation = 1'000'000 + static_cast<uint64_t>(p.cpu_ns());
  const int64_t start_ns = p.cpu_ns();
  p.Compute(60 * kUs);
  p.out().Add(CallEvent{100, At(start_ns, p.cpu_ns()), correlation, "cudaMemcpyAsync", 0,
                        std::move(stack)});
  p.out().Add(
      TransferEvent{{{0, 1, 7}, At(start_ns + 50 * kUs, p.cpu_ns()), correlation},
                    {.bytes = bytes, .kind = TransferKind::kHostToDevice, .source = source}});
}

class ScriptRules : public Cli {
 protected:
  Json Of(const std::string& name) const {
    return Json::parse(
        Out("diagnose --format json \"$SOURCE\"/tests/recordings/mistakes/" + name + ".klt"));
  }

  Json OfSteps(const std::function<void(Program&)>& step) const {
    box_.Write("synthetic.klt", Recorded([&](Program& p) {
                 for (int i = 0; i < 20; ++i) p.Range("step", [&] { step(p); });
               }));
    return Json::parse(Out("diagnose --format json synthetic.klt"));
  }
};

TEST_F(ScriptRules, EachPlantedMistakeGetsItsRuleAndItsLine) {
  EXPECT_THAT(FindingsOf(Of("train_llama")),
              IsSupersetOf({"input_pipeline:48", "misaligned_gemm:50", "needless_sync:54",
                            "unfused_optimizer:57", "host_pause:60", "allocation_in_loop:62"}));
  EXPECT_THAT(FindingsOf(Of("train_vision")),
              IsSupersetOf({"input_pipeline:45", "pageable_copy:46", "layout_copies:49",
                            "unfused_optimizer:56", "host_pause:61"}));
  EXPECT_THAT(
      FindingsOf(Of("score_texts")),
      IsSupersetOf({"unfused_elementwise:16", "unfused_elementwise:20", "repeated_transfers:37",
                    "tensor_cores_unused:41", "layout_copies:44", "needless_sync:57"}));
  EXPECT_THAT(
      FindingsOf(Of("train_compiled")),
      IsSupersetOf({"gpu_idle:17", "small_copies:33", "host_pause:39", "tensor_cores_unused:40"}));
  EXPECT_THAT(FindingsOf(Of("train_jax")),
              IsSupersetOf({"unfused_optimizer:24", "input_pipeline:42", "tensor_cores_unused:43",
                            "host_pause:46"}));
  EXPECT_THAT(FindingsOf(Of("score_texts_fixed")), IsEmpty());
}

TEST_F(ScriptRules, ASlowKernelIsHiddenWhileTheCpuIsTheLimit) {
  const Json diagnosis = OfSteps([](Program& p) {
    Spend(p, 30 * kMs, slice::kCollectingGarbage, InLoop(3));
    p.Kernel(kOddProduct, 12 * kMs, InLoop(4));
  });
  ASSERT_THAT(FindingsOf(diagnosis), ElementsAre("host_pause:3", "misaligned_gemm:4"));
  EXPECT_NEAR(SavedMs(diagnosis, 0), 30 - 12, 0.5);
  EXPECT_NEAR(SavedMs(diagnosis, 1), 12 - 4, 0.5);
  EXPECT_EQ(diagnosis["findings"][1]["hidden_by"], Json::array({0}));
  EXPECT_THAT(Out("diagnose synthetic.klt"),
              HasSubstr("nothing by itself, but about 8.00 ms a step if finding 1 is fixed too"));
  EXPECT_NEAR(diagnosis["findings"][1]["working_speedup"], 3, 0.3);
}

TEST_F(ScriptRules, ASavingThatTheCostOfTracingAGraphDwarfsIsNotListed) {
  const auto run = [&](int64_t python_ns) {
    return FindingsOf(OfSteps([&](Program& p) {
      p.Graph(1, 180, 5 * kUs, InLoop(3), /*call_ns=*/730 * kUs);
      p.Wait(InLoop(4));
      p.Compute(python_ns);
    }));
  };
  EXPECT_THAT(run(100 * kUs), IsEmpty());
  EXPECT_THAT(run(500 * kUs), ElementsAre("needless_sync:4"));
}

TEST_F(ScriptRules, AWaitWithWhichDistributedDataParallelTimesItselfIsNotListed) {
  const auto run = [&](const std::string& file) {
    return FindingsOf(OfSteps([&](Program& p) {
      p.Kernel(kProduct, 5 * kMs, InLoop(3));
      p.Wait(Line(InLoop(4), kPackages + file, 1500, "forward"));
      p.Compute(3 * kMs);
    }));
  };
  EXPECT_THAT(run("torch/cuda/streams.py"), testing::Contains("needless_sync:4"));
  EXPECT_THAT(run("torch/nn/parallel/distributed.py"), Not(testing::Contains("needless_sync:4")));
}

TEST_F(ScriptRules, WhatTheGpusWorkHidesForGoodIsNotListed) {
  const Json diagnosis = OfSteps([](Program& p) {
    Spend(p, 5 * kMs, slice::kRunning, InLoop(3));
    p.Kernel(kProduct, 20 * kMs, InLoop(4));
  });
  EXPECT_THAT(FindingsOf(diagnosis), IsEmpty());
}

TEST_F(ScriptRules, TwoWaitsThatHideEachOtherAreBothListed) {
  const Json diagnosis = OfSteps([](Program& p) {
    for (int i = 0; i < 100; ++i) {
      p.Compute(45 * kUs);
      p.Kernel("small", 5 * kUs, InLoop(3));
    }
    p.Kernel(kProduct, 20 * kMs, InLoop(4));
    p.Wait(InLoop(5));
    p.Wait(InLoop(6));
  });
  ASSERT_THAT(FindingsOf(diagnosis),
              ::testing::UnorderedElementsAre("needless_sync:5", "needless_sync:6"));
  EXPECT_NEAR(SavedMs(diagnosis, 0), 4.5, 0.3);
  EXPECT_EQ(diagnosis["findings"][0]["hidden_by"], Json::array({1}));
}

// With only the other wait gone, this one would also let the GPU's work hide the garbage collector.
TEST_F(ScriptRules, AHiddenMistakeTakesNoCreditForAnother) {
  const Json diagnosis = OfSteps([](Program& p) {
    Spend(p, 15 * kMs, slice::kCollectingGarbage, InLoop(2));
    Spend(p, 2 * kMs, slice::kRunning, InLoop(3));
    p.Kernel(kProduct, 20 * kMs, InLoop(4));
    p.Wait(InLoop(5));
    p.Wait(InLoop(6));
  });
  for (const Json& finding : diagnosis["findings"]) {
    if (finding["rule"] == "needless_sync") {
      EXPECT_LT(finding["saved_per_step_ns"], 3 * kMs) << diagnosis["findings"];
    }
  }
}

TEST_F(ScriptRules, ALoaderWithWorkersIsNotToldToGetSome) {
  const std::string loader = kPackages + "torch/utils/data/";
  const Json diagnosis = OfSteps([&](Program& p) {
    const int64_t start_ns = p.cpu_ns();
    Spend(p, 40 * kMs, slice::kBlocked, Line(InLoop(3), loader + "dataloader.py", 9, "_get_data"));
    p.Kernel(kProduct, 10 * kMs, InLoop(4));
    p.out().Add(SliceEvent{.track = {.kind = slice::kWorkerState, .thread = 200},
                           .time = At(start_ns, p.cpu_ns()),
                           .name = slice::kRunning,
                           .python_stack = Line(Line({}, loader + "_utils/fetch.py", 9, "fetch"),
                                                "/home/a/data.py", 77, "collate")});
  });
  ASSERT_THAT(FindingsOf(diagnosis), ElementsAre("input_pipeline:3"));
  const Json& finding = diagnosis["findings"][0];
  EXPECT_THAT(finding["evidence"], HasSubstr("data.py:77 in collate"));
  EXPECT_THAT(finding["advice"], HasSubstr("num_workers above 1"));
  EXPECT_NEAR(SavedMs(diagnosis, 0), 30, 0.5);
}

TEST_F(ScriptRules, WithShapesTheAdviceNamesTheOddSize) {
  const Json diagnosis = OfSteps([](Program& p) {
    p.Range("aten::mm, seq = 1, op_id = 2, sizes = [[4096, 768], [768, 50257]]",
            [&] { p.Kernel(kOddProduct, 12 * kMs, InLoop(4)); });
  });
  EXPECT_THAT(diagnosis["findings"].at(0)["advice"], HasSubstr("Pad 50,257 to 50,304."));
}

TEST_F(ScriptRules, ASecondLoopHasItsMistakesListedToo) {
  box_.Write("synthetic.klt", Recorded([](Program& p) {
               for (const uint32_t first_line : {10, 20}) {
                 for (int step = 0; step < 20; ++step) {
                   if (first_line == 20) Spend(p, 5 * kMs, slice::kCollectingGarbage, InLoop(19));
                   for (uint32_t i = 0; i < 4; ++i) {
                     p.Kernel(kProduct, first_line == 10 ? 5 * kMs : kMs, InLoop(first_line + i));
                   }
                   p.Wait(InLoop(first_line + 4));
                 }
               }
             }));
  const Json diagnosis = Json::parse(Out("diagnose --format json synthetic.klt"));
  EXPECT_NEAR(diagnosis.at("step_ns"), 20 * kMs, kMs);
  ASSERT_THAT(FindingsOf(diagnosis), IsSupersetOf({"host_pause:19"}));
  EXPECT_THAT(diagnosis["findings"][0]["evidence"], HasSubstr("In another loop"));
  EXPECT_FALSE(diagnosis["findings"][0].contains("saved_per_step_ns"));

  const std::string notes = diagnosis.at("notes").dump();
  const size_t option = notes.find("--time ");
  const Json second =
      Json::parse(Out("diagnose --format json synthetic.klt " +
                      notes.substr(option, notes.find("ms.", option) + 2 - option)));
  EXPECT_NEAR(second.at("step_ns"), 9 * kMs, 0.5 * kMs);
  EXPECT_THAT(FindingsOf(second), IsSupersetOf({"host_pause:19"}));
}

TEST_F(ScriptRules, ShortOwnCodeBetweenLaunchesIsNotTheFrameworks) {
  const Json diagnosis = OfSteps([](Program& p) {
    for (int i = 0; i < 10; ++i) {
      Spend(p, 400 * kUs, slice::kRunning, Line(InLoop(3), "/home/a/train.py", 30, "slow"));
      p.Kernel("small", 20 * kUs, InLoop(4));
    }
  });
  EXPECT_THAT(FindingsOf(diagnosis), ElementsAre("gpu_idle:30"));
}

// A sample in each millisecond, on the line that runs at that moment.
TEST_F(ScriptRules, CodeFarShorterThanASampleIsKnownByItsShareOfThem) {
  const auto run = [&](int64_t own_ns, int64_t framework_ns) {
    int64_t next_ns = kMs;
    const auto spend = [&](Program& p, int64_t ns, const PythonStack& stack) {
      for (p.Compute(ns); next_ns < p.cpu_ns(); next_ns += kMs) {
        p.out().Add(SliceEvent{.track = {.kind = slice::kThreadState, .thread = 100},
                               .time = At(next_ns - kMs / 2, next_ns + kMs / 2),
                               .name = slice::kRunning,
                               .python_stack = stack});
      }
    };
    return OfSteps([&](Program& p) {
      for (int i = 0; i < 100; ++i) {
        spend(p, own_ns, InLoop(3));
        p.Kernel("small", 3 * kUs, InLoop(4));
        spend(p, framework_ns, InLoop(4));
      }
    });
  };
  const Json slow = run(80 * kUs, 12 * kUs);
  ASSERT_EQ(FindingsOf(slow).at(0), "gpu_idle:3");
  EXPECT_NEAR(SavedMs(slow, 0), 8, 1);
  EXPECT_THAT(FindingsOf(run(9 * kUs, 9 * kUs)), ElementsAre("launch_bound:4"));
  EXPECT_THAT(FindingsOf(run(6 * kUs, 50 * kUs)), ElementsAre("launch_bound:4"));
}

TEST_F(ScriptRules, PyTorchOnALineThatLaunchesNothingIsTheScriptsOwnWork) {
  const auto run = [&](const PythonStack& stack) {
    return FindingsOf(OfSteps([&](Program& p) {
      Spend(p, 10 * kMs, slice::kRunning, stack);
      p.Kernel(kProduct, kMs, InLoop(4));
    }));
  };
  const std::string torch = kPackages + "torch/";
  EXPECT_THAT(run(Line(InLoop(3), torch + "nn/functional.py", 9, "interpolate")),
              ElementsAre("gpu_idle:3"));
  EXPECT_THAT(run(Line(ModuleCall(InLoop(3), "", "Resize"), kPackages + "torchvision/t.py", 9)),
              ElementsAre("gpu_idle:3"));
  EXPECT_THAT(run(Line(InLoop(4), torch + "serialization.py", 9, "load")),
              ElementsAre("host_pause:4"));
  EXPECT_THAT(run(Line(InLoop(4), torch + "nn/functional.py", 9, "linear")),
              ::testing::Not(::testing::Contains("gpu_idle:4")));
}

TEST_F(ScriptRules, LoadingAKernelInTheMiddleOfARunIsNoWorkOfTheScripts) {
  const auto run = [&](int64_t later_ns) {
    int step = 0;
    return FindingsOf(OfSteps([&](Program& p) {
      p.Kernel(kProduct, 5 * kMs, InLoop(3));
      if (++step % 8 != 0) return;
      Spend(p, step == 8 ? 90 * kMs : later_ns, slice::kRunning, InLoop(4));
      p.Kernel("metric", 10 * kUs, InLoop(4));
    }));
  };
  EXPECT_THAT(run(20 * kUs), IsEmpty());
  EXPECT_THAT(run(80 * kMs), ElementsAre("gpu_idle:4"));
}

TEST_F(ScriptRules, AdviceFitsTheLayerAndWhatTheScriptDoesAlready) {
  const auto on_layer = [&](const char* type) {
    return OfSteps([&](Program& p) {
             p.Kernel("cudnn::nchwToNhwcKernel", kMs, ModuleCall(InLoop(3), "conv", type));
             p.Kernel(kProduct, kMs, InLoop(4));
           })["findings"]
        .at(0)["advice"];
  };
  EXPECT_THAT(on_layer("Conv1d"), HasSubstr("a height of 1"));
  EXPECT_THAT(on_layer("ConvTranspose3d"), HasSubstr("channels_last_3d"));

  const auto on_loader = [&](MemoryKind source) {
    return OfSteps([&](Program& p) {
             Spend(p, 40 * kMs, slice::kRunning,
                   Line(InLoop(3), kPackages + "torch/utils/data/dataloader.py", 9, "__next__"));
             SlowUpload(p, source, 1 << 20, InLoop(4));
             p.Kernel(kProduct, kMs, InLoop(5));
           })["findings"]
        .at(0)["advice"];
  };
  EXPECT_THAT(on_loader(MemoryKind::kPageable), HasSubstr("pin_memory"));
  EXPECT_EQ(on_loader(MemoryKind::kPinned), "Give the DataLoader workers, as in num_workers=8.");
}

TEST_F(ScriptRules, OneFusedOptimizerDoesNotExcuseAnother) {
  const Json diagnosis = OfSteps([](Program& p) {
    const auto step = [](uint32_t line) {
      return Line(InLoop(line), kPackages + "torch/optim/adam.py", 9, "step");
    };
    p.Kernel("at::native::multi_tensor_apply_kernel<FusedAdamMathFunctor>", 100 * kUs, step(3));
    for (int i = 0; i < 50; ++i) p.Kernel(kAdd, 100 * kUs, step(4));
  });
  EXPECT_THAT(FindingsOf(diagnosis), ElementsAre("unfused_optimizer:4"));
}

TEST_F(ScriptRules, LayersOfTorchAreNoChainOfTheUsers) {
  const auto run = [&](const PythonStack& stack) {
    return FindingsOf(OfSteps([&](Program& p) {
      p.Kernel(kProduct, kMs, InLoop(3));
      for (int i = 0; i < 5; ++i) p.Kernel(kAdd, kMs, stack);
    }));
  };
  EXPECT_THAT(run(InLoop(4)), ElementsAre("unfused_elementwise:4"));
  EXPECT_THAT(run(ModuleCall(InLoop(4), "act", "ReLU")), IsEmpty());
}

TEST_F(ScriptRules, AnAsynchronousUploadFromPinnedMemoryIsNoWait) {
  const auto run = [&](MemoryKind source, uint64_t bytes) {
    return FindingsOf(OfSteps([&](Program& p) {
      Spend(p, 10 * kMs, slice::kCollectingGarbage, InLoop(2));
      SlowUpload(p, source, bytes, InLoop(3));
      for (int i = 0; i < 100; ++i) {
        p.Compute(45 * kUs);
        p.Kernel("small", 5 * kUs, InLoop(4));
      }
      p.Kernel(kProduct, 9 * kMs, InLoop(5));
    }));
  };
  EXPECT_THAT(run(MemoryKind::kPinned, 1 << 20), ElementsAre("host_pause:2"));
  EXPECT_THAT(run(MemoryKind::kPageable, 1 << 10), ElementsAre("host_pause:2"));
  EXPECT_THAT(run(MemoryKind::kPageable, 1 << 20), IsSupersetOf({"pageable_copy:3"}));
}

TEST_F(ScriptRules, TheRangesOfOperatorsAreACostOfTracing) {
  const auto run = [&](std::string_view name, int64_t range_ns) {
    return OfSteps([&](Program& p) {
      p.out().description().SetProcess(
          {.pid = 100, .clock_domain = 100, .producer = "kernelight 1", .start_ns = kStart});
      for (int i = 0; i < 200; ++i) {
        // Most of a range's cost comes before its start.
        for (int j = 0; j < 3 && range_ns > 0; ++j) {
          p.Compute(range_ns);
          p.Range(name, [&] {
            const int64_t before_ns = range_ns * 100 / 145;
            p.Compute(before_ns);
            p.Range(name, [&] { p.Compute(range_ns - before_ns); });
          });
        }
        p.Compute(20 * kUs);
        p.Kernel("small", 5 * kUs, InLoop(3));
      }
    });
  };
  const Json plain = run("", 0);
  ASSERT_THAT(FindingsOf(plain), ElementsAre("launch_bound:3"));
  for (const Json& slowed :
       {run("aten::t, op_id = 1, sizes = [[8, 4]]", 7 * kUs),
        run("aten::t, op_id = 1, sizes = [[8, 4]]", 3 * kUs), run("aten::t, op_id = 1", 2 * kUs)}) {
    EXPECT_NEAR(slowed.at("step_ns"), plain.at("step_ns").get<double>(), 0.1 * kMs);
    EXPECT_NEAR(SavedMs(slowed, 0), SavedMs(plain, 0), 0.1);
  }
  EXPECT_NEAR(run("mine", 7 * kUs).at("step_ns"), plain.at("step_ns").get<double>() + 8.4 * kMs,
              0.1 * kMs);
}

TEST_F(ScriptRules, OneStepIsChargedOnlyWithItsOwnCostOfTracing) {
  const Json all = OfSteps([](Program& p) {
    p.out().description().SetProcess(
        {.pid = 100, .clock_domain = 100, .producer = "kernelight 1", .start_ns = kStart});
    for (int i = 0; i < 200; ++i) {
      p.Compute(20 * kUs);
      p.Kernel("small", 5 * kUs, InLoop(3));
    }
  });
  const Json one = Json::parse(Out("diagnose --format json --steps 10 synthetic.klt"));
  EXPECT_NEAR(one.at("step_ns"), all.at("step_ns").get<double>(), 0.05 * kMs);
}

TEST_F(ScriptRules, TheLoadersOwnThreadsAreNotBlamedForTheGil) {
  const auto run = [&](bool has_workers, int64_t wait_ns) {
    return FindingsOf(OfSteps([&](Program& p) {
      if (has_workers) {
        p.out().Add(SliceEvent{.track = {.kind = slice::kWorkerState, .thread = 200},
                               .time = At(p.cpu_ns(), p.cpu_ns() + kMs),
                               .name = slice::kBlocked});
      }
      Spend(p, wait_ns, slice::kWaitingForGil, InLoop(3));
      for (int i = 0; i < 500; ++i) {
        p.Compute(40 * kUs);
        p.Kernel("small", 5 * kUs, InLoop(4));
      }
    }));
  };
  EXPECT_THAT(run(true, 2 * kMs), ElementsAre("launch_bound:4"));
  EXPECT_THAT(run(true, 5 * kMs), IsSupersetOf({"host_pause:3"}));
  EXPECT_THAT(run(false, 2 * kMs), IsSupersetOf({"host_pause:3"}));
}

TEST_F(ScriptRules, TheCopiesOfAnAttentionsFirstProductArePartOfIt) {
  const Json diagnosis = OfSteps([](Program& p) {
    p.Kernel(kCopy, kMs, InLoop(3));
    p.Kernel(kProduct, kMs, InLoop(3));
    p.Kernel("void softmax_warp_forward<float>()", kMs, InLoop(4));
    p.Kernel(kProduct, kMs, InLoop(5));
  });
  EXPECT_THAT(FindingsOf(diagnosis), ElementsAre("unfused_elementwise:3"));
}

TEST_F(ScriptRules, TheAdviceOnCopiesNamesOnlyCallsThatTheLineHas) {
  box_.Write("net.py", "y = x.t().contiguous()\ny = x.t() @ w\n");
  box_.Run("touch -d @0 net.py");  // Before the recording.
  const auto advice_on = [&](uint32_t line) {
    const Json diagnosis = OfSteps([&](Program& p) {
      const PythonStack stack = Line({}, (box_ / "net.py").string(), line);
      p.Kernel(kCopy, kMs, stack);
      p.Kernel(kProduct, kMs, stack);
    });
    return diagnosis["findings"].at(0)["advice"].get<std::string>();
  };
  EXPECT_THAT(advice_on(1), HasSubstr("Drop .contiguous()"));
  EXPECT_THAT(advice_on(2), HasSubstr("An operation on this line copies its input"));
}

TEST(ConstantUploads, OnlyWhatTheLoopDoesNotTouchIsConstant) {
  const auto is_constant = [](const std::string& code, const std::string& other = "pass") {
    const std::vector<std::string> lines = {"for step, batch in enumerate(loader):", "    " + code,
                                            "", "    " + other, "table = 0"};
    return viewer::diagnosis::UploadsConstant(lines, 2);
  };
  EXPECT_TRUE(is_constant("x = table.to(device)"));
  EXPECT_TRUE(is_constant("y = f(batch, torch.from_numpy(table).float().cuda())"));
  const std::vector<std::string> module = {"def forward(self, x):", "  m = self.mask.cuda()",
                                           "  x = x.cuda()"};
  EXPECT_TRUE(viewer::diagnosis::UploadsConstant(module, 2));
  EXPECT_FALSE(viewer::diagnosis::UploadsConstant(module, 3));
  EXPECT_FALSE(is_constant("x = table.to(device)", "table.normal_()"));
  EXPECT_FALSE(is_constant("x = batch.to(device)"));
  EXPECT_FALSE(is_constant("X = X.to(device)"));
  EXPECT_TRUE(viewer::diagnosis::UploadsArgument(module, 3));
  EXPECT_FALSE(viewer::diagnosis::UploadsArgument(module, 2));
  EXPECT_FALSE(is_constant("x = table[step].to(device)"));
  EXPECT_FALSE(is_constant("x = torch.randn(8).to(device)"));
  EXPECT_FALSE(is_constant("x, y = table.cuda(), batch.cuda()"));
}

TEST(KernelKinds, NamesTellTheKindAndTheArithmetic) {
  EXPECT_EQ(FactsOfKernel(kOddProduct).narrow_alignment, 1);
  EXPECT_EQ(FactsOfKernel("cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align4").narrow_alignment,
            0);
  EXPECT_EQ(FactsOfKernel("cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align2").narrow_alignment,
            2);
  // FP32 kernels load one number at a time whatever the sizes.
  EXPECT_EQ(FactsOfKernel("cutlass_80_simt_sgemm_128x32_8x5_nn_align1").narrow_alignment, 0);
  EXPECT_EQ(FactsOfKernel("ampere_sgemm_128x64_tn").precision, Precision::kFp32);
  EXPECT_EQ(FactsOfKernel("sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n").precision, Precision::kTf32);
  // The user's own kernels are judged by their counters.
  EXPECT_EQ(FactsOfKernel("my_sgemm_align1").kind, KernelKind::kOther);
  EXPECT_FALSE(FactsOfKernel("my_sgemm_align1").is_of_library);
}

}  // namespace
}  // namespace klt::test
