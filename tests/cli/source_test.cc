// `source`, on a real recording, and on cubins that the toolkit builds here with made-up values.
#include <random>
#include <regex>
#include <sstream>

#include "tests/cli/fixture.h"
#include "viewer_cli/analysis/source/import_sources.h"
#include "viewer_cli/render/terminal.h"
#include "viewer_cli/symbols/cubin.h"

namespace klt::test {
namespace {

constexpr const char* kKernel = R"(__device__ float Twice(float x) {
  return x * x + __shfl_xor_sync(~0u, x, 1);  // Line 2 calls the toolkit's header.
}
__device__ __noinline__ float Far(float x) { return x * 3 + 1; }
extern "C" __global__ void other(float* x) { *x = 1; }
extern "C" __global__ void kernel(float* x) {
  float value = x[threadIdx.x];
  value = Twice(value);  // Line 8.
  asm volatile("bar.sync 2;");
  x[threadIdx.x] = Far(value) / x[0];  // Division calls a helper without lines.
}
)";

// As Triton writes it: files have no sizes or times.
constexpr const char* kPtx = R"(.version 8.0
.target sm_90
.address_size 64
.visible .entry kernel(.param .u64 x) {
  .reg .u64 %p;
  .reg .f32 %v;
  .loc 1 2 4
  ld.param.u64 %p, [x];
  ld.global.f32 %v, [%p];
  .loc 1 3 4
  sqrt.approx.f32 %v, %v;
  st.global.f32 [%p], %v;
  ret;
}
)";

constexpr uint64_t kInstructionBytes = 16;
constexpr const char* kStall = "smsp__pcsamp_warps_issue_stalled_";

class Source : public Cli {
 protected:
  void SetUp() override {
    if (box_.Run("command -v nvcc ptxas").status != 0) GTEST_SKIP() << "nvcc is not on PATH";
    setup_ = "export COLUMNS=200 KERNELIGHT_NVDISASM=/none";
  }

  std::string Compile(const std::string& flags = "-lineinfo -arch=sm_90") const {
    box_.Write("k.cu", kKernel);
    const Outcome built = box_.Run("nvcc -cubin -o k.cubin k.cu " + flags);
    EXPECT_EQ(built.status, 0) << built.err;
    return box_.Read("k.cubin");
  }

  // Each of the first instructions ran once, and was sampled twice. The second has excess sectors.
  void Record(const std::string& cubin, uint64_t instructions = 64, uint64_t stand_in = 0) const {
    InstructionValues counted{.method = InstructionMethod::kCounted,
                              .cubin_id = 1,
                              .function = "kernel",
                              .metrics = {{"smsp__sass_inst_executed"},
                                          {"smsp__sass_sectors_mem_global"},
                                          {"smsp__sass_sectors_mem_global_ideal"}}};
    InstructionValues sampled{
        .method = InstructionMethod::kSampled,
        .stand_in_correlation = stand_in,
        .function = "kernel",
        .metrics = {{kStall + std::string("wait")}, {kStall + std::string("wait_not_issued")}}};
    for (uint64_t i = 0; i < instructions; ++i) {
      for (auto* values : {&counted, &sampled}) values->offsets.push_back(i * kInstructionBytes);
      counted.values.insert(counted.values.end(), {1, i == 1 ? 32U : 0U, 4});
      sampled.values.insert(sampled.values.end(), {2, 1});
    }
    const auto fill = [&](ChunkBuilder& builder) {
      builder.Add(CountersEvent{.correlation = 1, .kernel_name = "kernel"});
      builder.AddInstructions(1, counted);
      builder.AddInstructions(1, sampled);
      builder.AddCubin(1, cubin);
    };
    box_.Write("synthetic.klt", Synthetic(fill, 100, time(nullptr) * 1'000'000'000));
  }

  Json LineOf(const std::string& file, int line, const std::string& flags = "") const {
    for (const Json& row : Rows("source synthetic.klt " + flags, "lines")) {
      if (row["line"] == line && row["file"].get<std::string>().ends_with(file)) return row;
    }
    return {};
  }

  std::string StateOfSource(const std::string& flags = "") const {
    return Rows("source synthetic.klt " + flags, "files").at(0)["state"];
  }

  bool HasNvdisasm() {
    setup_ = "export COLUMNS=200";
    return box_.Run("${KERNELIGHT_NVDISASM:-nvdisasm} --version").status == 0;
  }
};

int64_t Sum(const Json& rows, const char* key) {
  int64_t sum = 0;
  for (const Json& row : rows) sum += row.at(key).get<int64_t>();
  return sum;
}

class FullMatmul : public Cli {
 protected:
  FullMatmul() { box_.Run("cp \"$SOURCE\"/tests/recordings/matmul_full.klt full.klt"); }

  Json Counted(const std::string& kernel, const std::string& metric) const {
    return Rows("raw full.klt -k " + kernel + " --metrics " + metric, "metrics").at(0).at("value");
  }
};

TEST_F(FullMatmul, TheNaiveKernelWaitsOnOneLine) {
  const Json line = Rows("source full.klt -k matmul_naive", "lines").at(0);
  EXPECT_GT(line["samples_percent"], 90);
  EXPECT_GT(line["instructions_percent"], 80);
  EXPECT_EQ(Rows("details full.klt -k matmul_naive", "hottest_lines").at(0)["line"], line["line"]);
}

// ncu 2025.3 gave these for a kernel of the same shape on the same GPU.
TEST_F(FullMatmul, OccupancyCurvesAddUpAsInNsightCompute) {
  EXPECT_EQ(Counted("matmul_tiled", "launch__occupancy_per_block_size"), 3593);
  EXPECT_EQ(Counted("matmul_tiled", "launch__occupancy_per_barrier_count"), 1440);
  EXPECT_EQ(Counted("matmul_tiled", "derived__pct_occupancy_per_register_count"), 8524);
}

TEST_F(FullMatmul, LinesAddUpToWhatTheHardwareCounted) {
  for (const std::string kernel : {"matmul_naive", "matmul_tiled"}) {
    const Json lines = Rows("source full.klt -k " + kernel, "lines");
    EXPECT_EQ(Sum(lines, "instructions"), Counted(kernel, "smsp__inst_executed.sum"));
    EXPECT_EQ(Sum(lines, "samples"), Counted(kernel, "smsp__pcsamp_sample_count"));
    EXPECT_EQ(Sum(lines, "bank_conflicts"), 0);
  }
  // A warp reads two 64-byte rows from each of 2 x 64 tiles, and writes two.
  EXPECT_EQ(Counted("matmul_tiled", "memory_l2_theoretical_sectors_global"),
            (1 << 20) / 32 * (2 * 64 + 1) * 4);
  EXPECT_EQ(Counted("matmul_tiled", "launch__barrier_count"), 1);
  EXPECT_EQ(Counted("matmul_naive", "launch__barrier_count"), 0);
}

TEST_F(FullMatmul, DetailsLackNothing) {
  const Json rows = Rows("details full.klt -k matmul_naive --explain", "metrics");
  std::map<std::string, Json> values;
  for (const Json& row : rows) {
    EXPECT_NE(row["status"], "not_collected") << row;
    EXPECT_NE(row["meaning"], "") << row;
    values[row["metric"]] = row["value"];
  }
  const std::string busy = "l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_elapsed";
  EXPECT_NEAR(values.at("pmsampling:" + busy).get<double>(), values.at(busy).get<double>(), 3);
}

TEST_F(FullMatmul, FitsTheTerminal) {
  for (const size_t width : {80, 120}) {
    setup_ = "export COLUMNS=" + std::to_string(width);
    std::istringstream lines(Out("source full.klt --listing --sass --top all") +
                             Out("details full.klt"));
    for (std::string line; std::getline(lines, line);) {
      EXPECT_LE(viewer::DisplayWidth(line), width) << line;
    }
  }
}

TEST_F(Source, ChargesLibraryCodeToItsCallerAndAddsUp) {
  Record(Compile());
  const Json lines = Rows("source synthetic.klt", "lines");
  EXPECT_EQ(Sum(lines, "instructions"), 64);
  EXPECT_EQ(Sum(lines, "self_instructions"), 64);
  EXPECT_EQ(Sum(lines, "stall_wait"), 128);
  EXPECT_EQ(Sum(lines, "excess_sectors"), 28);
  EXPECT_TRUE(lines[0]["bank_conflicts"].is_null());
  const Json callee = LineOf("k.cu", 2);
  EXPECT_EQ(callee["instructions"], callee["self_instructions"].get<int>() + 1);
  const Json caller = LineOf("k.cu", 8);
  EXPECT_EQ(caller["inclusive_instructions"],
            caller["instructions"].get<int>() + callee["instructions"].get<int>());
  EXPECT_EQ(LineOf("k.cu", 4)["source"],
            "__device__ __noinline__ float Far(float x) { return x * 3 + 1; }");
  EXPECT_TRUE(LineOf("k.cu", 5).is_null());
  EXPECT_THAT(lines.back()["function"].get<std::string>(), HasSubstr("div"));
  EXPECT_THAT(
      Out("source synthetic.klt --listing"),
      AllOf(HasSubstr("128 stall samples, 64 instructions, 28 excess sectors."),
            HasSubstr("↳ wait 100%"), HasSubstr("with inlined calls"), HasSubstr("void other(")));
  EXPECT_THAT(Out("raw synthetic.klt --format csv"),
              AllOf(HasSubstr(",launch__barrier_count,,3,100,\n"),
                    HasSubstr(",inst_executed,inst,64,100,\n"),
                    HasSubstr("wait_not_issued,warp,64,100,\n"), Not(HasSubstr("wavefronts"))));
  EXPECT_THAT(Out("details synthetic.klt --section instruction,source"),
              AllOf(HasSubstr("No mix by opcode. nvdisasm cannot be run"), HasSubstr("k.cu:10")));
}

TEST_F(Source, FindsTheLinesThatNvdisasmFinds) {
  if (!HasNvdisasm()) GTEST_SKIP() << "nvdisasm is not on PATH; conda-forge has cuda-nvdisasm";
  const std::regex pattern(
      R"(^\s*(?://## File "[^"]*", line (\d+)|/\*(\w+)\*/|\.section\s+(\S+?),|(\$__internal)))");
  for (const std::string flags : {"-arch=sm_75", "-arch=sm_90 -rdc=true", "-arch=sm_120"}) {
    const std::string bytes = Compile("-lineinfo " + flags);
    const viewer::Cubin cubin(bytes);
    std::istringstream listing(box_.Run("${KERNELIGHT_NVDISASM:-nvdisasm} -c -gi k.cubin").out);
    const viewer::Cubin::Function* function = nullptr;
    std::vector<uint32_t> expected;
    bool starts_chain = true;
    int compared = 0;
    for (std::string line; std::getline(listing, line);) {
      std::smatch match;
      if (!std::regex_search(line, match, pattern)) continue;
      if (match[3].matched) function = cubin.Find(match.str(3).substr(strlen(".text.")));
      if (!match[2].matched && (std::exchange(starts_chain, false) || !match[1].matched))
        expected.clear();
      if (match[1].matched) expected.push_back(std::stoi(match[1]));
      if (!match[2].matched || function == nullptr) continue;
      starts_chain = true;
      std::vector<uint32_t> found;
      for (const auto& row :
           cubin.LinesAt({function->start.section, std::stoul(match[2], nullptr, 16)})) {
        found.push_back(row.line);
      }
      EXPECT_EQ(found, expected) << flags << line;
      ++compared;
    }
    EXPECT_GT(compared, 40) << flags;
  }
}

TEST_F(Source, ShowsInstructionsAndOpcodes) {
  if (!HasNvdisasm()) GTEST_SKIP() << "nvdisasm is not on PATH; conda-forge has cuda-nvdisasm";
  Record(Compile());
  const Json rows = Rows("source synthetic.klt --sass", "instructions");
  EXPECT_EQ(Sum(rows, "instructions"), 64);
  const auto shuffle = std::find_if(rows.begin(), rows.end(),
                                    [](const Json& row) { return row["opcode"] == "SHFL"; });
  ASSERT_NE(shuffle, rows.end());
  EXPECT_EQ((*shuffle)["line"], 2);
  EXPECT_THAT((*shuffle)["inlining"].at(0).get<std::string>(), ::testing::EndsWith("k.cu:8"));
  EXPECT_THAT(
      Out("source synthetic.klt --sass"),
      AllOf(HasSubstr("Instructions of Far"), HasSubstr(" BRA 0x"), HasSubstr("never ran")));
  EXPECT_THAT(Out("details synthetic.klt --section instruction --format csv"),
              HasSubstr(",SHFL,sass__inst_executed_per_opcode:SHFL,inst,1,ok"));
}

TEST_F(Source, PointsOutSourceThatChangedOrMoved) {
  Record(Compile());
  EXPECT_EQ(StateOfSource(), "as_compiled");
  box_.Run("mkdir old; cp -p k.cu old; touch -d tomorrow k.cu");
  EXPECT_EQ(StateOfSource(), "touched");
  box_.Run("sed -i '1i // More.' k.cu");
  EXPECT_EQ(StateOfSource(), "changed");
  EXPECT_THAT(Out("source synthetic.klt"), HasSubstr("k.cu has changed since"));
  EXPECT_THAT(Out("details synthetic.klt"), HasSubstr("k.cu has changed since"));
  box_.Run("rm k.cu");
  EXPECT_THAT(Out("source synthetic.klt"), AllOf(HasSubstr("--source-dir"), HasSubstr("k.cu:10")));
  EXPECT_EQ(StateOfSource("--source-dir old"), "as_compiled");
  ExpectRefusal("source synthetic.klt --source-dir new", 2, "is not a folder");
  ExpectRefusal("source synthetic.klt --top 0", 2, "not a count");
}

TEST_F(Source, ImportedSourceTravelsWithTheTrace) {
  Record(Compile());
  ASSERT_TRUE(viewer::ImportSources(box_ / "synthetic.klt").ok());
  box_.Write("k.cu", "edited");
  EXPECT_THAT(Out("source synthetic.klt"),
              AllOf(HasSubstr("The trace's copy is shown"), HasSubstr("Far(value) / x[0]")));
  box_.Run("rm k.cu");
  EXPECT_EQ(Run("source synthetic.klt --format csv").err, "");
  Record(box_.Read("k.cubin"));
  EXPECT_THAT(std::string(viewer::ImportSources(box_ / "synthetic.klt").message()),
              HasSubstr("k.cu"));
}

TEST_F(Source, ReadsPythonLinesFromPtx) {
  box_.Write("k.py", "def kernel(x):\r\n\tv = load(x)\r\n\tstore(x, sqrt(v))  # \x1b[2J\r\n");
  box_.Write("k.ptx", kPtx + (".file 1 \"" + (box_ / "k.py").string() + "\"\n"));
  ASSERT_EQ(box_.Run("ptxas -lineinfo -arch=sm_90 k.ptx -o k.cubin").status, 0);
  Record(box_.Read("k.cubin"), 10, /*stand_in=*/9);
  EXPECT_EQ(LineOf("k.py", 2)["source"], "\tv = load(x)");
  EXPECT_EQ(StateOfSource(), "as_compiled");
  EXPECT_THAT(Out("source synthetic.klt"),
              AllOf(HasSubstr("# \\x1b[2J"), HasSubstr("of later launches")));
  EXPECT_THAT(Out("details synthetic.klt"), HasSubstr("of later launches"));
  box_.Run("touch -d tomorrow k.py");
  EXPECT_NE(StateOfSource(), "as_compiled");
}

TEST_F(Source, SaysHowToGetWhatIsMissing) {
  Record(Compile("-arch=sm_90"));
  EXPECT_THAT(Out("source synthetic.klt --top 1"),
              AllOf(HasSubstr("Add -lineinfo"), HasSubstr("cuda-nvdisasm"),
                    HasSubstr("Hottest instructions"), HasSubstr("\n0010 ")));
  EXPECT_EQ(Sum(Rows("source synthetic.klt", "lines"), "instructions"), 64);
  Record("no cubin");
  EXPECT_THAT(Out("source synthetic.klt"), HasSubstr("lacks the kernel's code"));
}

TEST_F(Source, ADamagedCubinLosesLinesAndNothingElse) {
  const std::string whole = Compile();
  std::mt19937 random(1);
  int with_lines = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string bytes = whole;
    for (int i = 0; i < 20; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    if (round % 10 == 0) bytes.resize(random() % bytes.size());
    const viewer::Cubin cubin(bytes);
    const auto* const kernel = cubin.Find("kernel");
    if (kernel == nullptr) continue;
    EXPECT_LE(cubin.BarriersOf(*kernel), 255);
    for (uint64_t i = 0; i < 64; ++i) {
      const viewer::CodeAddress address{kernel->start.section, i * kInstructionBytes};
      EXPECT_LT(cubin.OperationAt(address), 1 << 12);
      for (const auto& row : cubin.LinesAt(address)) with_lines += !cubin.FileOf(row).name.empty();
    }
  }
  EXPECT_GT(with_lines, 0);
}

}  // namespace
}  // namespace klt::test
