// Call stacks to source lines, on programs that nvcc builds here. They need no GPU: the runtime's
// launch is replaced by a function that prints its stack.
#include <absl/strings/escaping.h>

#include "common/base/text.h"
#include "tests/cli/fixture.h"
#include "viewer_cli/analysis/stats/launch_sites.h"
#include "viewer_cli/trace/load.h"

namespace klt::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr const char* kProgram = R"(__global__ void Fill(float* x) { *x = 1; }
namespace gpu { template <int N> __global__ void Scale(float* x) { *x *= N; } }
static inline void Inlined(float* x) {
  Fill<<<1, 1>>>(x);  // Line 4.
}
__attribute__((noinline)) void Scale(float* x) {
  gpu::Scale<2><<<1, 1>>>(x);  // Line 7: with optimisation, a jump that leaves no frame.
}
void (*volatile pointer)(float*) = Fill;
int main() {
  Inlined(nullptr);
  Scale(nullptr);
  pointer<<<1, 1>>>(nullptr);  // Line 13.
}
)";
constexpr std::array kKernels = {"_Z4FillPf", "_ZN3gpu5ScaleILi2EEEvPf", "_Z4FillPf"};

constexpr const char* kRuntime = R"(#include <execinfo.h>
#include <stdio.h>
extern char __executable_start, etext;
int __wrap___cudaPushCallConfiguration(void) { return 0; }
int __wrap___cudaPopCallConfiguration(void) { return 0; }
int __wrap___cudaGetKernel(void) { return 0; }
int __wrap___cudaLaunchKernel(void) {
  void* frames[32];
  const int count = backtrace(frames, 32);
  for (int i = 0; i < count; ++i) {
    const char* code = frames[i];
    if (code < &etext) printf("%td ", code - 1 - &__executable_start);
  }
  puts("");
  return 0;
}
)";

class LaunchSites : public Cli {
 protected:
  void SetUp() override {
    if (box_.Run("command -v nvcc").status != 0) GTEST_SKIP() << "nvcc is not on the PATH";
  }

  // Builds `app`, and makes t.klt of its launches, the longest first.
  void Record(const std::string& flags) const {
    box_.Write("app.cu", kProgram);
    box_.Write("runtime.c", kRuntime);
    const Outcome run = box_.Run(
        "cc -fPIE -c runtime.c && nvcc " + flags +
        " app.cu runtime.o -o app -Xcompiler -fPIE -Xlinker -pie,--build-id=0x0123abcd -Xlinker "
        "--wrap=__cudaLaunchKernel,--wrap=__cudaGetKernel,--wrap=__cudaPushCallConfiguration,"
        "--wrap=__cudaPopCallConfiguration && ./app");
    ASSERT_EQ(run.status, 0) << run.err;
    const ModuleInfo driver{"/usr/lib/libcuda.so.1", "id"};
    const ModuleInfo app{box_ / "app", absl::HexStringToBytes("0123abcd")};
    box_.Write("t.klt", Synthetic([&](ChunkBuilder& builder) {
                 uint32_t id = 0;
                 for (const std::string_view line : SplitList(run.out, "\n")) {
                   CallStackEvent stack{++id, {{&driver, 0x1000}}};
                   for (const std::string_view word : SplitList(line, " ")) {
                     stack.frames.push_back({&app, *ParseCount(word)});
                   }
                   builder.Add(stack);
                   builder.Add(CallEvent{100, At(id, id), id, "cudaLaunchKernel"});
                   builder.Add(Launch(kKernels.at(id - 1), At(id, 100), id));
                 }
               }));
  }

  viewer::Table Sites() const {
    return viewer::LaunchSiteSummary(viewer::Model(*viewer::LoadTrace({box_ / "t.klt"})));
  }

  static std::vector<std::string> Values(const viewer::Table& table, const std::string& key) {
    size_t column = 0;
    while (table.columns.at(column).key != key) ++column;
    std::vector<std::string> values;
    for (const auto& row : table.rows) {
      if (const auto* text = std::get_if<std::string>(&row[column])) values.push_back(*text);
      if (const auto* n = std::get_if<int64_t>(&row[column])) values.push_back(std::to_string(*n));
    }
    return values;
  }

  void ExpectLines() const {
    const viewer::Table table = Sites();
    const std::string file = box_ / "app.cu";
    EXPECT_THAT(Values(table, "function"), ElementsAre("Inlined", "Scale", "main"));
    EXPECT_THAT(Values(table, "file"), ElementsAre(file, file, file));
    EXPECT_THAT(Values(table, "line"), ElementsAre("4", "7", "13"));
    EXPECT_THAT(Values(table, "stack").at(0),
                StartsWith("Inlined (" + file + ":4) <- main (" + file + ":11)"));
    EXPECT_THAT(table.notes, IsEmpty());
  }

  void ExpectNoLines(const std::string& function, const std::string& why) const {
    const viewer::Table table = Sites();
    EXPECT_THAT(Values(table, "line"), IsEmpty());
    EXPECT_THAT(Values(table, "function").at(2), StartsWith(function));
    EXPECT_THAT(table.notes, ::testing::Contains(HasSubstr(why)));
  }
};

TEST_F(LaunchSites, NameTheLinesOfOptimisedCode) {
  Record("-O3 -g");
  ExpectLines();
  box_.Run(
      "objcopy --only-keep-debug --compress-debug-sections app app.debug && "
      "objcopy --strip-all --add-gnu-debuglink=app.debug app");
  ExpectLines();
}

TEST_F(LaunchSites, GiveNoLineFromAFileThatCannotTellIt) {
  Record("-O0 -g");
  ExpectLines();
  box_.Run("strip --strip-debug app");
  ExpectNoLines("main", "with -g");
  box_.Run("cp \"$BUILD/bin/kernelight\" app");
  ExpectNoLines("app+0x", "build id differs");
  box_.Run("rm app");
  ExpectNoLines("app+0x", "No such file");
  box_.Run("mkfifo app");
  ExpectNoLines("app+0x", "not a regular file");
}

}  // namespace
}  // namespace klt::test
