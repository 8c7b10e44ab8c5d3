// A step against the hardware's limits. The traces of SyntheticLimits are made up.
#include <map>

#include "tests/cli/fixture.h"

namespace klt::test {
namespace {

constexpr int64_t kMicro = 1000;

struct SyntheticWork {
  int64_t us = 0;
  double tensor_operations = 0;
  double bytes = 0;
};

// The GPU does 1,000 dense BF16 operations in a nanosecond, and moves 100 bytes.
class SyntheticLimits : public Cli {
 protected:
  using Counts = std::map<std::string, double>;

  static Counts CountsOf(const SyntheticWork& work) {
    const std::string tensor = "sm__ops_path_tensor_op_";
    Counts counts = {{"gpu__time_duration.sum", static_cast<double>(work.us * kMicro)},
                     {"sm__cycles_elapsed.avg.per_second", 1e9},
                     {"dram__cycles_elapsed.avg.per_second", 1e9},
                     {"dram__bytes.sum.peak_sustained", 100},
                     {"dram__bytes_read.sum", work.bytes * 0.75},
                     {"dram__bytes_write.sum", work.bytes * 0.25},
                     {tensor + "hgmma_src_bf16_dst_fp32_sparsity_off.sum.peak_sustained", 1000}};
    for (const char* form : {"hgmma", "hmma"}) {
      counts[tensor + form + "_src_bf16_dst_fp32_sparsity_off.sum"] = work.tensor_operations / 2;
    }
    for (const std::string type : {"f", "d", "h"}) {
      counts["sm__sass_thread_inst_executed_op_" + type + "fma_pred_on.sum.peak_sustained"] = 10;
      for (const char* operation : {"add", "mul", "fma"}) {
        counts["smsp__sass_thread_inst_executed_op_" + type + operation + "_pred_on.sum"] = 0;
      }
    }
    return counts;
  }

  void Write(const std::function<void()>& fill) {
    box_.Write("synthetic.klt", Synthetic([&](ChunkBuilder& builder) {
                 builder_ = &builder;
                 fill();
               }));
  }

  void Kernel(const char* name, int64_t us, const Counts& counts = {}, uint64_t node = 0) {
    if (node <= 1)
      builder_->Add(CallEvent{1, At(now_ns_, now_ns_ + 1), ++calls_, "cuLaunchKernel"});
    KernelEvent kernel = Launch(name, At(now_ns_, now_ns_ + us * kMicro), calls_);
    kernel.work.graph_node = node == 0 ? 0 : (uint64_t{1} << 32) + node;
    builder_->Add(kernel);
    now_ns_ += us * kMicro;
    if (counts.empty()) return;
    CountersEvent counters{
        .correlation = calls_, .kernel_name = name, .graph_node = kernel.work.graph_node};
    for (const auto& [metric, value] : counts) {
      counters.metrics.push_back({metric, ""});
      counters.values.push_back(value);
    }
    builder_->Add(counters);
  }

  void Steps(const std::function<void(int)>& step) {
    for (int i = 0; i < 8; ++i) {
      const int64_t start_ns = now_ns_;
      step(i);
      now_ns_ += 50 * kMicro;
      builder_->Add(RangeEvent{1, At(start_ns, now_ns_), "step"});
    }
  }

  Json Report(const std::string& name) const {
    return Rows("stats synthetic.klt -r " + name, name);
  }

  ChunkBuilder* builder_ = nullptr;
  int64_t now_ns_ = 0;
  uint64_t calls_ = 0;
};

TEST_F(SyntheticLimits, ScaleByLaunchesAndNeverTakeAKernelWithoutCountersForNothing) {
  Write([&] {
    Steps([&](int step) {
      Kernel("product", 100, step == 0 ? CountsOf({100, 80e6, 1e6}) : Counts());
      Kernel("product", 100);
      Kernel("sum", 200, step == 0 ? CountsOf({200, 0, 5e6}) : Counts());
      Kernel("unknown", 600);
    });
  });
  const Json step = Report("limit_sum").at(0);
  EXPECT_EQ(step["step_ns"], 1'050'000);
  EXPECT_EQ(step["kernel_ns"], 1'000'000);
  EXPECT_EQ(step["counted_percent"], 40);
  EXPECT_EQ(step["flops"], 160e6);
  EXPECT_EQ(step["dram_bytes"], 7e6);
  EXPECT_NEAR(step["limit_ns"], 2 * 80'000 + 50'000, 0.01);
  EXPECT_NEAR(step["gap_ns"], 190'000, 0.01);

  const Json kernels = Report("limit_kern_sum");
  ASSERT_EQ(kernels.size(), 3);
  EXPECT_EQ(kernels[0]["name"], "sum");
  EXPECT_EQ(kernels[0]["set_by"], "DRAM");
  EXPECT_EQ(kernels[1]["set_by"], "compute");
  EXPECT_EQ(kernels[1]["launches"], 2);
  EXPECT_EQ(kernels[2]["kernel_ns"], 600'000);
  for (const char* key : {"gap_ns", "limit_ns", "flops", "dram_bytes", "set_by"}) {
    EXPECT_TRUE(kernels[2][key].is_null()) << key;
  }
}

TEST_F(SyntheticLimits, KeepApartLaunchesOfOneShapeThatDoOtherWork) {
  for (const bool counts_both : {false, true}) {
    Write([&] {
      Steps([&](int step) {
        Kernel("product", 100, step == 0 ? CountsOf({100, 80e6}) : Counts());
        Kernel("product", 300, step == 0 && counts_both ? CountsOf({300, 290e6}) : Counts());
        Kernel("product", 104);
      });
    });
    const Json step = Report("limit_sum").at(0);
    EXPECT_EQ(step["flops"], counts_both ? 450e6 : 160e6);
    EXPECT_EQ(step["counted_ns"], counts_both ? 504'000 : 204'000);
    EXPECT_EQ(
        Out("stats synthetic.klt -r limit_sum").find("59.5% of the time") != std::string::npos,
        !counts_both);
  }
}

TEST_F(SyntheticLimits, FollowAGraphsNodeWhoseTimeDiffersFromThatOfItsPasses) {
  Write([&] {
    Steps([&](int step) {
      Kernel("product", step == 0 ? 80 : 100, step == 0 ? CountsOf({80, 70e6}) : Counts(), 1);
      Kernel("product", step == 0 ? 100 : 101, step == 0 ? CountsOf({100, 10e6}) : Counts(), 2);
    });
  });
  const Json step = Report("limit_sum").at(0);
  EXPECT_EQ(step["flops"], 80e6);
  EXPECT_EQ(step["counted_percent"], 100);
}

TEST_F(SyntheticLimits, DoNotTakeAPrefillsCountersForATokens) {
  Write([&] {
    Steps([&](int step) {
      Kernel("product", step == 0 ? 900 : 20, step == 0 ? CountsOf({900, 800e6}) : Counts());
      Kernel("sum", 60, step == 0 ? CountsOf({60, 0, 5e6}) : Counts());
    });
  });
  const Json step = Report("limit_sum").at(0);
  EXPECT_EQ(step["flops"], 0);
  EXPECT_EQ(step["counted_percent"], 75);
}

TEST_F(SyntheticLimits, LeaveOutAStepThatPassesCut) {
  Write([&] {
    Steps([&](int step) {
      Kernel("product", 100, step == 0 ? CountsOf({100, 80e6}) : Counts());
      if (step != 4) return Kernel("product", 100);
      builder_->Add(SpanEvent{SpanKind::kCounterPasses, 1, At(now_ns_, now_ns_ + 900 * kMicro)});
      now_ns_ += 900 * kMicro;
    });
  });
  EXPECT_EQ(Report("limit_sum").at(0)["flops"], 160e6);
}

TEST_F(SyntheticLimits, LeaveOutAShortLastStepButAverageWorkThatOnlySomeStepsHave) {
  Write([&] {
    Steps([&](int step) {
      Kernel("product", 100, step == 0 ? CountsOf({100, 70e6}) : Counts());
      if (step != 7) Kernel("product", 100);
      if (step == 3) Kernel("product", 100);
    });
  });
  const Json step = Report("limit_sum").at(0);
  EXPECT_EQ(step["steps"], 7);
  EXPECT_EQ(step["flops"], 150e6);
}

TEST_F(SyntheticLimits, AreOfTheWholeTraceWithoutALoop) {
  Write([&] {
    Kernel("product", 100, CountsOf({100, 80e6}));
    Kernel("product", 100);
  });
  const Json all = Report("limit_sum").at(0);
  EXPECT_TRUE(all["steps"].is_null() && all["step_ns"].is_null());
  EXPECT_EQ(all["flops"], 160e6);
}

TEST_F(SyntheticLimits, HaveNoFiguresForTensorWorkThatWasNotCounted) {
  Counts sparse = CountsOf({100, 0, 1e6});
  sparse["sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed"] = 80;
  Write([&] { Kernel("sparse_product", 100, sparse); });
  EXPECT_TRUE(Report("limit_sum").empty());
  EXPECT_TRUE(Rows("counters synthetic.klt", "kernels")[0]["tensor_teraflops"].is_null());
}

using Limits = Cli;

TEST_F(Limits, TensorRatesOfRealProductsFollowFromTheirSizes) {
  const std::map<std::string, double> sizes = {{"BF16", 8192}, {"FP16", 8192}, {"FP8", 8192},
                                               {"INT8", 8192}, {"TF32", 4096}, {"FP64", 4096}};
  for (const auto& [type, size] : sizes) {
    const Json row =
        Rows("counters \"$SOURCE\"/tests/recordings/products.klt --nvtx " + type, "kernels").at(0);
    EXPECT_EQ(row["tensor_precision"], type);
    const double expected = 2 * size * size * size / row["replay_duration_ns"].get<double>() / 1000;
    EXPECT_NEAR(row["tensor_teraflops"], expected, 0.03 * expected) << type;
  }
}

TEST_F(Limits, OfATraceWithoutCountsOfOperationsAreMissingAndNotZero) {
  const std::string old = "\"$SOURCE\"/tests/recordings/v1/matmul.klt";
  EXPECT_TRUE(Rows("counters " + old, "kernels")[0]["tensor_teraflops"].is_null());
  EXPECT_TRUE(Rows("stats -r limit_kern_sum " + old, "limit_kern_sum").empty());
}

}  // namespace
}  // namespace klt::test
