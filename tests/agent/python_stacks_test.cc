#include <set>

#include "proto/slice_kinds.h"
#include "tests/agent/python_fixture.h"

namespace klt::test {
namespace {

using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Key;
using testing::Not;
using testing::Pair;
using testing::SizeIs;

void ExpectStacksAsNamed(const Recording& recording, size_t kernels) {
  EXPECT_EQ(recording.kernels.size(), kernels);
  for (const auto& [name, stack] : KernelStacks(recording)) ASSERT_EQ(Describe(stack), name);
}

TEST_P(EachPython, GivesEachLaunchTheStackThatPythonReports) {
  const Recording recording = RecordPython(
      GetParam(), "stacks.py kinds_of_frames threads compiled_in_a_loop forked deep at_exit");
  ExpectStacksAsNamed(recording, 208 + 2400 + 2000 + 2 + 1 + 1);
  EXPECT_THAT(recording.notices, IsEmpty());
}

TEST_P(EachPython, NamesModules) {
  ExpectStacksAsNamed(RecordPython(GetParam(), "stacks.py modules"), 1800);
}

TEST_P(EachPython, LabelsTritonLaunchesWithTheirConstants) {
  const auto launches = KernelStacks(RecordPython(GetParam(), "triton_launches.py"));
  EXPECT_THAT(launches, SizeIs(16));
  for (const auto& [name, stack] : launches) {
    EXPECT_THAT(Describe(stack), testing::StartsWith("<triton>:0 " + name + "\njit.py:"));
  }
}

TEST_P(EachPython, KeepsTheCallersStackOrGivesTheSubinterpreters) {
  for (const auto& [name, stack] :
       KernelStacks(RecordPython(GetParam(), "stacks.py subinterpreter"))) {
    if (name != "inner") {
      EXPECT_EQ(Describe(stack), name);
    } else {
      EXPECT_THAT(Describe(stack),
                  HasSubstr(GetParam() < "3.12" ? " subinterpreter\n" : "<string>:2 <module>\n"));
    }
  }
}

TEST_P(EachPython, SurvivesThreadsThatLaunchThroughShutdown) {
  RecordPython(GetParam(), "stacks.py daemons_at_shutdown");
}

TEST_F(PythonTest, SamplesNoStringThatTookThePlaceOfFreedCode) {
  RecordPython("3.12", "stacks.py freed_code_and_secrets");
  EXPECT_EQ(box.Read("t.klt").find("SECRET"), std::string::npos);
}

TEST_P(EachPython, SamplesThreadsAndWorkers) {
  const auto states_by_line = [](const Recording& recording) {
    std::set<std::string> seen;
    std::set<uint32_t> workers;
    for (const SliceEvent& slice : recording.slices) {
      const bool is_worker = slice.track.kind == slice::kWorkerState;
      const std::string stack = Describe(slice.python_stack);
      for (const std::string function : {"compute", "sleep", "collect", "want_gil", "idle"}) {
        if (stack.find(" " + function + "\n") == std::string::npos) continue;
        seen.insert((is_worker ? "worker " : "") + function + ": " + std::string(slice.name));
        if (is_worker) workers.insert(slice.track.thread);
      }
    }
    seen.insert(std::to_string(workers.size()) + " workers");
    return seen;
  };
  const auto has_all =
      IsSupersetOf({"compute: running", "sleep: blocked", "collect: collecting garbage",
                    "want_gil: waiting for the GIL", "worker compute: running",
                    "worker sleep: blocked", "3 workers"});
  const Outcome outcome = RunUntil(Command(GetParam(), "states.py"), [&](const Recording& so_far) {
    return testing::Value(states_by_line(so_far), has_all);
  });
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(states_by_line(Load()), has_all);
  EXPECT_THAT(states_by_line(Load()), Each(Not(HasSubstr("idle"))));
}

INSTANTIATE_TEST_SUITE_P(, EachPython, testing::Values("3.10", "3.11", "3.12", "3.13", "3.14"),
                         [](const auto& each) { return "3_" + each.param.substr(2); });

TEST_F(PythonTest, GivesEveryKindOfCallItsStack) {
  for (const char* options : {"", "--trace cuda-all", "--duration 1000"}) {
    const Recording recording = RecordPython("3.13", "stacks.py second_copy calls", options);
    EXPECT_THAT(recording.calls, SizeIs(5));
    for (const CallEvent& call : recording.calls) {
      EXPECT_THAT(Describe(call.python_stack), HasSubstr(" calls\n")) << call.name << options;
    }
  }
}

TEST_F(PythonTest, GivesNodesTheStackOfTheirCaptureBeforeTheWindow) {
  ExpectStacksAsNamed(RecordPython("3.13", "stacks.py graph", "--capture-range cudaProfilerApi"),
                      2);
}

TEST_F(PythonTest, RecordsNoStackIfToldSo) {
  const Recording recording = RecordPython("3.13", "stacks.py calls graph", "--python-stack none");
  EXPECT_THAT(recording.kernels, SizeIs(3));
  for (const auto& chunk : recording.trace->chunk()) EXPECT_THAT(chunk.python_frame(), IsEmpty());
}

TEST_F(PythonTest, BoundsTheMemoryOfStacks) {
  const Outcome outcome = Run(Command("3.13", "stacks.py endless_new_stacks"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_LT(std::stoi(outcome.out), 400);
  const Recording recording = Load();
  const size_t left_out = std::ranges::count(recording.calls, nullptr, &CallEvent::python_stack);
  EXPECT_THAT(recording.calls, SizeIs(1501));
  if (left_out > 0) {
    EXPECT_THAT(recording.losses, Contains(Pair("unread_python_stacks", testing::Ge(left_out))));
  }
}

TEST_F(PythonTest, TellsOfAnInterpreterThatItDoesNotKnow) {
  for (const auto& [python, name] :
       {std::pair{"3.9", "on Python 3.9."}, {"3.14t", "on free-threaded Python 3.14."}}) {
    const Outcome outcome = Run(Command(python, "stacks.py calls"));
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr(name));
    const Recording recording = Load();
    EXPECT_THAT(recording.notices, Contains(Key("no_python_stacks")));
    EXPECT_THAT(KernelStacks(recording), testing::ElementsAre(Pair(testing::_, nullptr)));
  }
}

TEST_F(PythonTest, PyTorchOptionRunsTheHiddenSitecustomizeAndKeepsThePath) {
  box.Write("sitecustomize.py", "greeting = 'own'");
  box.Write("main.py",
            "import sitecustomize, sys, torch\n"
            "print(sitecustomize.greeting, [p for p in sys.path if p.endswith('/site')])");
  const Outcome outcome =
      Run("PYTHONPATH=$PWD kernelight record --pytorch autograd-nvtx -- "
          "$BUILD/pythons/3.12/bin/python -W ignore main.py");
  EXPECT_EQ(outcome.out, "own []\n");
  EXPECT_THAT(outcome.err, HasSubstr("--pytorch cannot add its ranges to PyTorch 2.13"));
  EXPECT_THAT(outcome.err, HasSubstr("it was built without CUDA"));
}

TEST_F(PythonTest, PyTorchOptionEndsTheRangeOfAStepThatRaises) {
  const Outcome outcome = Run(Command("3.12", "failing_step.py"));
  EXPECT_EQ(outcome.out, "SGD.step pop SGD.step pop\n") << outcome.err;
}

TEST_F(PythonTest, KeepsTheUsersFilesIfToldSo) {
  box.Write("main.py", "import fake_cuda\nfake_cuda.launch()  # The line that ran.\n");
  const std::string record =
      "PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=$SOURCE/tests/agent/python kernelight record -q ";
  const std::string program = " -- $BUILD/pythons/3.11/bin/python main.py";
  ASSERT_EQ(Run(record + "-o plain.klt" + program).status, 0);
  ASSERT_EQ(Run(record + "-o kept.klt --python-source" + program + " && rm main.py").status, 0);
  EXPECT_THAT(Run("kernelight stats -r python_tree kept.klt").out, HasSubstr("The line that ran."));
  EXPECT_THAT(Run("kernelight stats -r python_tree plain.klt").out, HasSubstr("was not found"));
}

// The lines of backward.py that have a label, the modules and the nodes, the outermost first.
std::string Outline(const PythonStack& stack, const std::vector<std::string>& source) {
  if (stack == nullptr) return "";
  std::string step;
  if (stack->is_backward_node) step = "<" + stack->function + "> ";
  if (!stack->module_path.empty()) step = "[" + stack->module_path + "] ";
  if (stack->file.ends_with("/backward.py")) {
    const std::string& line = source.at(stack->line - 1);
    const size_t label = line.find("# line: ");
    if (label != std::string::npos) step = line.substr(label + 8) + ", ";
  }
  return Outline(stack->caller, source) + step;
}

TEST_F(PythonTest, TiesTheBackwardPassToItsForwardLines) {
  std::vector<std::string> source;
  std::istringstream text(ReadFile(KERNELIGHT_SOURCE_DIR "/tests/agent/python/backward.py"));
  for (std::string line; std::getline(text, line);) source.push_back(line);
  std::set<std::string> seen;
  for (const auto& [name, stack] : KernelStacks(RecordPython("3.12", "backward.py"))) {
    seen.insert(Outline(stack, source) + name);
  }
  EXPECT_THAT(
      seen,
      IsSupersetOf({
          "model, linear, [linear] addmm",
          "model, linear, [linear] <AddmmBackward0> mm",
          "model, slice, <SliceBackward0> slice_backward",
          "model, cube, <CubeBackward> cube's backward, pow",
          "model, reentrant, <CheckpointFunctionBackward> [blocks.0] act, [blocks.0.act] tanh",
          ("model, reentrant, <CheckpointFunctionBackward> [blocks.0] act, [blocks.0.act] "
           "<TanhBackward0> tanh_backward"),
          "model, checkpoint, [blocks.1] act, [blocks.1.act] <TanhBackward0> tanh_backward",
          "other thread, <SinBackward0> cos",
          "backward, <AccumulateGrad> add_",
      }));
}

}  // namespace
}  // namespace klt::test
