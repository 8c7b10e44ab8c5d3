// `diagnose` and `diff` on real recordings of kernels with planted faults, and on synthetic traces
// that have only launch shapes.
#include <sstream>

#include "tests/cli/fixture.h"
#include "viewer_cli/analysis/metrics/device_attributes.h"
#include "viewer_cli/render/terminal.h"

namespace klt::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;
using Names = std::vector<std::string>;

class KernelRules : public Cli {
 protected:
  KernelRules() { box_.Run("cp \"$SOURCE\"/tests/recordings/{faults*,reduce*,tuned*,matmul_*} ."); }

  void SetUp() override {
    const Outcome outcome = Run("occupancy --cc 9.0 --block 32 --registers 16");
    if (outcome.err.find("without the CUDA toolkit") != std::string::npos)
      GTEST_SKIP() << outcome.err;
  }

  Json Of(const std::string& arguments) const {
    return Json::parse(Out("diagnose --format json " + arguments));
  }

  static Json FindingsOf(const Json& diagnosis, const std::string& kernel) {
    Json findings = Json::array();
    for (const Json& finding : diagnosis.at("findings")) {
      if (finding.value("kernel", "") == kernel) findings.push_back(finding);
    }
    return findings;
  }

  static Names RulesOf(const Json& diagnosis, const std::string& kernel) {
    Names rules;
    for (const Json& finding : FindingsOf(diagnosis, kernel)) rules.push_back(finding.at("rule"));
    return rules;
  }

  // A synthetic GPU of 100 SMs runs one launch on each stream, and then the CPU makes this call.
  Json OfShape(const LaunchShape& shape, int64_t duration_ns = 1'000'000, uint32_t streams = 1,
               const char* next_call = "cudaDeviceSynchronize") const {
    box_.Write(
        "shape.klt", Synthetic([&](ChunkBuilder& builder) {
          DeviceInfo device{.name = "synthetic GPU"};
          viewer::SetAttribute(device, viewer::Attribute::kSmCount, 100);
          viewer::SetAttribute(device, viewer::Attribute::kComputeMajor, 9);
          viewer::SetAttribute(device, viewer::Attribute::kComputeMinor, 0);
          builder.description().SetDevice(device);
          const int64_t end_ns = 100 + duration_ns;
          for (uint32_t stream = 1; stream <= streams; ++stream) {
            builder.Add(CallEvent{1, At(stream, stream + 1), stream, "cudaLaunchKernel"});
            KernelEvent launch = Launch("k", At(100, end_ns), stream);
            launch.shape = shape;
            launch.work.stream = {0, 1, stream};
            builder.Add(launch);
          }
          builder.Add(CallEvent{1, At(200, end_ns + 900), 90, next_call});
          builder.Add(CallEvent{1, At(end_ns + 1000, end_ns + 1100), 91, "cudaLaunchKernel"});
          builder.Add(Launch("next", At(end_ns + 2000, end_ns + 4000), 91));
        }));
    return FindingsOf(Of("shape.klt"), "k");
  }
};

LaunchShape Shape(uint32_t blocks, uint32_t threads, uint32_t registers = 32, uint32_t shared = 0) {
  return {.grid = {blocks, 1, 1},
          .block = {threads, 1, 1},
          .registers_per_thread = registers,
          .dynamic_shared_bytes = shared};
}

TEST_F(KernelRules, EachFaultIsTheOnlyFindingAndItsTwinHasNone) {
  std::map<std::string, double> median_ns;
  for (const Json& row : Rows("stats -r cuda_gpu_kern_sum faults_full.klt", "cuda_gpu_kern_sum")) {
    const std::string name = row["name"];
    median_ns[name.substr(0, name.find('('))] = row["median_ns"];
  }
  const Json diagnosis = Of("faults_full.klt");
  const Names without_line = {"small_grid", "tail_effect", "low_occupancy"};
  int close = 0;
  for (const std::string pair :
       {"uncoalesced_access", "array_of_structs", "bank_conflicts", "divergence", "local_memory",
        "fp64", "small_grid", "tail_effect", "low_occupancy", "atomic_contention", "barrier_stalls",
        "low_reuse", "memory_latency", "dependency_stalls"}) {
    SCOPED_TRACE(pair);
    ASSERT_THAT(RulesOf(diagnosis, pair + "_fault"),
                ElementsAre(pair == "array_of_structs" ? "uncoalesced_access" : pair));
    EXPECT_THAT(RulesOf(diagnosis, pair + "_fixed"), IsEmpty());
    const Json finding = FindingsOf(diagnosis, pair + "_fault")[0];
    if (std::count(without_line.begin(), without_line.end(), pair) == 0) {
      EXPECT_THAT(finding.at("source").value("text", ""), HasSubstr("// Fault: " + pair));
    }
    const double measured = median_ns.at(pair + "_fault") / median_ns.at(pair + "_fixed");
    const double error = finding["estimated_speedup"].get<double>() / measured;
    close += error > 0.5 && error < 2 ? 1 : 0;
  }
  EXPECT_GE(close, 13);
  EXPECT_EQ(diagnosis["sound_kernels"].size(), 14);
}

TEST_F(KernelRules, FindingsRankByTheTimeSavedButANamedKernelLeads) {
  int64_t previous_ns = INT64_MAX;
  const Json diagnosis = Of("faults_full.klt");
  for (const Json& finding : diagnosis["findings"]) {
    const int64_t saved_ns = finding["saved_ns"];
    EXPECT_LE(saved_ns, std::exchange(previous_ns, saved_ns));
    const double wall_ns = diagnosis["wall_ns"];
    EXPECT_NEAR(finding["program_speedup"], wall_ns / (wall_ns - saved_ns), 1e-9);
  }
  // The CPU's checks lie between these two, and take far longer.
  const Json named = Of("faults_full.klt -k 'regex:^(bank_conflicts|tail_effect)_fault'");
  ASSERT_GT(named["findings"].size(), 2);
  EXPECT_EQ(named["findings"][0]["rule"], "tail_effect");
  EXPECT_EQ(named["findings"][1]["rule"], "bank_conflicts");
  EXPECT_GT(named["findings"][2]["saved_ns"], named["findings"][0]["saved_ns"]);
  EXPECT_THAT(named["sound_kernels"], IsEmpty());
}

TEST_F(KernelRules, TheFaultsOfReduceGoOneByOne) {
  const Json diagnosis = Of("reduce_full.klt");
  EXPECT_THAT(RulesOf(diagnosis, "reduce_naive"),
              UnorderedElementsAre("uncoalesced_access", "bank_conflicts"));
  EXPECT_THAT(RulesOf(diagnosis, "reduce_coalesced"),
              UnorderedElementsAre("bank_conflicts", "barrier_stalls", "low_occupancy"));
  EXPECT_THAT(RulesOf(diagnosis, "reduce_conflict_free"),
              UnorderedElementsAre("barrier_stalls", "low_occupancy"));
  EXPECT_THAT(RulesOf(diagnosis, "reduce_shuffled"), ElementsAre("low_occupancy"));
  ASSERT_EQ(diagnosis["sound_kernels"].size(), 1);
  EXPECT_EQ(diagnosis["sound_kernels"][0]["kernel"], "reduce_occupied");
  EXPECT_EQ(diagnosis["sound_kernels"][0]["limit"], "DRAM");
}

TEST_F(KernelRules, TunedTensorCoreKernelsAreJudgedByTheirPipes) {
  const Json diagnosis = Of("tuned_detailed.klt");
  for (const Json& finding : diagnosis["findings"])
    EXPECT_FALSE(finding.contains("kernel")) << finding;
  ASSERT_EQ(diagnosis["sound_kernels"].size(), 2);
}

TEST_F(KernelRules, SmallerSetsFindWhatTheyCan) {
  for (const char* file : {"matmul.klt", "matmul_detailed.klt"}) {
    const Json diagnosis = Of(file);
    ASSERT_THAT(RulesOf(diagnosis, "matmul_naive"), ElementsAre("low_reuse")) << file;
    EXPECT_FALSE(FindingsOf(diagnosis, "matmul_naive")[0].contains("source"));
    EXPECT_EQ(diagnosis["sound_kernels"].at(0)["limit"], "L1 and shared memory");
  }
}

TEST_F(KernelRules, LaunchShapesAloneTellOfThreeFaults) {
  const auto expect = [&](const LaunchShape& shape, const char* rule, double factor) {
    const Json findings = OfShape(shape);
    ASSERT_EQ(findings.size(), 1) << rule;
    EXPECT_EQ(findings[0]["rule"], rule);
    EXPECT_EQ(findings[0]["basis"], "launch_shape");
    EXPECT_NEAR(findings[0]["estimated_speedup"], 1000 / (3 + 997 / factor), 1e-6) << rule;
  };
  expect(Shape(10, 256), "small_grid", 10);
  expect(Shape(101, 1024), "tail_effect", 2 / 1.01);
  expect(Shape(8000, 8), "low_occupancy", 4);
  expect(Shape(8000, 128, 32, 100'000), "low_occupancy", 8);
  EXPECT_THAT(OfShape(Shape(8001, 256)), IsEmpty());
  EXPECT_THAT(OfShape(Shape(100, 384, 168, 200'000)), IsEmpty());  // As a tuned GEMM's.
  EXPECT_THAT(OfShape(Shape(8000, 128, 232, 100'000)), IsEmpty());
}

TEST_F(KernelRules, ASmallGridIsNoFaultWhereItCostsNothing) {
  EXPECT_THAT(OfShape(Shape(10, 256), /*duration_ns=*/5'000), IsEmpty());
  EXPECT_THAT(OfShape(Shape(10, 256), 1'000'000, /*streams=*/10), IsEmpty());
  EXPECT_THAT(OfShape(Shape(10, 256), 1'000'000, 1, "cudaGetDevice"), IsEmpty());
}

TEST_F(KernelRules, FitTheTerminal) {
  setup_ = "export COLUMNS=80";
  const std::string text = Out("diagnose faults_full.klt");
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);)
    EXPECT_LE(viewer::DisplayWidth(line), 80) << line;
}

TEST_F(KernelRules, DiffSaysWhichCameAndWent) {
  const auto changes = [&](const std::string& arguments) {
    Names names;
    for (const Json& row : Rows("diff " + arguments, "findings")) {
      if (!row["kernel"].is_null())
        names.push_back(row.value("rule", "") + " " + row.value("status", ""));
    }
    return names;
  };
  EXPECT_THAT(changes("reduce_full.klt --baseline reduce_conflict_free -k reduce_shuffled"),
              UnorderedElementsAre("barrier_stalls gone", "low_occupancy stays"));
  EXPECT_THAT(changes("faults_full.klt --baseline fp64_fixed -k fp64_fault"),
              ElementsAre("fp64 new"));
  // The basic set has fewer rules, so what it does not find has not gone.
  EXPECT_THAT(changes("matmul_detailed.klt matmul.klt"), IsEmpty());
}

}  // namespace
}  // namespace klt::test
