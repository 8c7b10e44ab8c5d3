// Which of several CUPTIs the agent loads into a process that has none yet.
#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::_;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr const char* kWheel = "venv/lib/python3.12/site-packages/nvidia/cu13/lib";

class FindingCupti : public AgentTest {
 protected:
  FindingCupti() { Run("mkdir driver; ln -s $BUILD/tests/fake/libcuda.so.1 driver/"); }

  void AddFitCupti(const std::string& folder, const std::string& name = "libcupti.so.13") const {
    Run("mkdir -p " + folder + "; cp $BUILD/tests/fake/libcupti.so.13 " + folder + "/" + name);
  }

  void AddLibrary(const std::string& path, const std::string& code) const {
    box.Write("library.c", code);
    const Outcome outcome = Run("mkdir -p $(dirname " + path + "); cc -shared -fPIC library.c -o " +
                                path + " -Wl,-soname,$(basename " + path + ")");
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }

  // CUPTI 12.2, which leaves the file "loaded" behind if it ever is.
  void AddOldCupti(const std::string& folder) const {
    AddLibrary(folder + "/libcupti.so.13",
               "#include <fcntl.h>\n"
               "int cuptiGetVersion(unsigned* version) { *version = 20; return 0; }\n"
               "__attribute__((constructor)) void tell(void) { creat(\"loaded\", 0600); }\n");
  }

  // The CUPTIs of the test's folder that a recorded program ends up with.
  std::string Loaded(const std::string& environment, const std::string& preloads = "") const {
    const Outcome outcome =
        Run("unset KERNELIGHT_CUPTI VIRTUAL_ENV CONDA_PREFIX PYTHONPATH\n"
            "export HOME=$PWD LD_LIBRARY_PATH=$PWD/driver\n"
            "KERNELIGHT_OPTIONS='-q -f -o t.klt' " +
            environment + " LD_PRELOAD=\"$AGENT " + preloads +
            "\" fake_program launch:k 'shell:cat /proc/$PPID/maps >maps'\n"
            "grep -o \"$PWD/.*libcupti.*\" maps | sort -u | xargs -r realpath --relative-to=.");
    EXPECT_EQ(outcome.err, "");
    EXPECT_EQ(Load().kernels.size(), 1);
    return outcome.out;
  }

  bool WasOldCuptiLoaded() const { return std::filesystem::exists(box / "loaded"); }
};

TEST_F(FindingCupti, PassesOverUnfitLibrariesWithoutLoadingThem) {
  AddOldCupti("old");
  Run("mkdir cut text; head -c 3000 old/libcupti.so.13 >cut/libcupti.so.13\n"
      "echo 'INPUT(libcupti.so)' >text/libcupti.so.13");
  AddFitCupti("new");
  EXPECT_EQ(Loaded("LD_LIBRARY_PATH=$PWD/driver:$PWD/old:$PWD/cut:$PWD/text:$PWD/new"),
            "new/libcupti.so.13\n");
  EXPECT_FALSE(WasOldCuptiLoaded());
}

TEST_F(FindingCupti, UnloadsALibraryThatOnlyItsVersionShowsToBeUnfit) {
  AddLibrary("future/libcupti.so.13",
             "int cuptiGetVersion(unsigned* version) { *version = 140000; return 0; }\n"
             "void cuptiProfilerHostInitialize(void) {}\n");
  AddFitCupti("new");
  EXPECT_EQ(Loaded("LD_LIBRARY_PATH=$PWD/driver:$PWD/future:$PWD/new"), "new/libcupti.so.13\n");
}

TEST_F(FindingCupti, RefusesAnOldLibraryThatWasNamedWithoutLoadingIt) {
  AddOldCupti("old");
  const Outcome outcome = Run(Preloaded("", "launch:k", "KERNELIGHT_CUPTI=old"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("old/libcupti.so.13 is an older CUPTI"), HasSubstr("12.6 to 13.x")));
  EXPECT_THAT(Load().notices, ElementsAre(Pair("cupti_version", _)));
  EXPECT_FALSE(WasOldCuptiLoaded());
}

TEST_F(FindingCupti, TakesTheEnvironmentsWheelBeforeToolkitsAndTheLibraryPath) {
  AddFitCupti("toolkit/lib64");
  AddFitCupti(kWheel);
  const std::string toolkit =
      "CUDA_HOME=$PWD/toolkit LD_LIBRARY_PATH=$PWD/driver:$PWD/toolkit/lib64 ";
  Run("mkdir venv/bin; touch venv/bin/python3");
  for (const char* environment : {"VIRTUAL_ENV=$PWD/venv", "PATH=$PWD/venv/bin:$PATH",
                                  "PYTHONPATH=$PWD/venv/lib/python3.12/site-packages"}) {
    EXPECT_EQ(Loaded(toolkit + environment), kWheel + std::string("/libcupti.so.13\n"))
        << environment;
  }
}

// As when CuPy, built on a toolkit, starts CUDA before a PyTorch for CUDA 12 is imported.
TEST_F(FindingCupti, TakesTheWheelBeforeThatOfTheRuntimeOnlyInPython) {
  const std::string wheel = "venv/lib/python3.12/site-packages/nvidia/cuda_cupti/lib";
  AddFitCupti(wheel, "libcupti.so.12");
  AddFitCupti("toolkit/lib64");
  AddLibrary("toolkit/lib64/libcudart.so.13", "int runtime;");
  AddLibrary("libpython3.so", "int Py_IsInitialized(void) { return 1; }");
  const std::string runtime = "$PWD/toolkit/lib64/libcudart.so.13 ";
  EXPECT_EQ(Loaded("VIRTUAL_ENV=$PWD/venv", runtime), "toolkit/lib64/libcupti.so.13\n");
  EXPECT_EQ(Loaded("VIRTUAL_ENV=$PWD/venv", runtime + "$PWD/libpython3.so"),
            wheel + "/libcupti.so.12\n");
}

TEST_F(FindingCupti, KeepsTheOneThatTheProcessHasLoaded) {
  AddFitCupti("own");
  AddFitCupti(kWheel);
  EXPECT_EQ(Loaded("VIRTUAL_ENV=$PWD/venv", "$PWD/own/libcupti.so.13"), "own/libcupti.so.13\n");
}

}  // namespace
}  // namespace klt::test
