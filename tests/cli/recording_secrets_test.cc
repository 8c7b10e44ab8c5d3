// No secret of a command line reaches a file or a message. tests/format/ has what counts as one.
#include "tests/cli/recording_fixture.h"

namespace klt::test {
namespace {

class CommandLines : public OnFakeGpu {
 protected:
  // The fake program reads no argument after the bracket.
  static constexpr const char* kProgram =
      " fake_program launch:k ] --api-key hunter2 --max-tokens 5 'HF_TOKEN=hunter2 run'";
  static constexpr const char* kMasked =
      "fake_program launch:k ']' --api-key '***' --max-tokens 5 'HF_TOKEN=*** run'";

  std::string CommandIn(const std::string& file) const {
    return Rows("info " + file, "processes").at(0)["command"];
  }
};

TEST_F(CommandLines, AreMaskedBeforeTheyReachTheFile) {
  Out(std::string("record -q -o t.klt -e CUDA_MIRROR=https://me:hunter2@host") + kProgram);
  EXPECT_EQ(CommandIn("t.klt"), kMasked);
  EXPECT_THAT(box_.Read("t.klt"), AllOf(HasSubstr("me:***@host"), Not(HasSubstr("hunter2"))));
  box_.Run(setup_ + "LD_PRELOAD=$BUILD/lib/libkernelight.so" + kProgram);
  EXPECT_EQ(CommandIn("report1.klt"), kMasked);
}

TEST_F(CommandLines, AreKeptWholeOrDroppedOnRequest) {
  Out(std::string("record -q -o full.klt --command-line full") + kProgram);
  EXPECT_THAT(CommandIn("full.klt"), HasSubstr("--api-key hunter2"));
  Out(std::string("record -q -o none.klt --command-line none") + kProgram);
  EXPECT_THAT(box_.Read("none.klt"), Not(HasSubstr("max-tokens")));
  Out("report none.klt -o none.html");
  ExpectRefusal("record --command-line some true", 2, "masked");
}

TEST_F(CommandLines, AreMaskedOnImport) {
  Out(std::string("record -q -o t.klt --command-line full") + kProgram);
  for (const std::string file : {"t.sqlite", "t.json"}) {
    Out("export t.klt -o " + file);
    Out("import -f -o back.klt " + file);
    EXPECT_EQ(CommandIn("back.klt"), kMasked);
    Out("import -f -o back.klt --command-line full " + file);
    EXPECT_EQ(CommandIn("back.klt"), CommandIn("t.klt"));
  }
  ExpectRefusal("import -o other.klt --command-line some t.json", 2, "masked");
}

TEST_F(CommandLines, AreMaskedInMessages) {
  ExpectRefusal("record -- HF_TOKEN=hunter2 true", 1, "cannot run 'HF_TOKEN=***'");
  ExpectRefusal("record -- 'app --password hunter2'", 1, "cannot run 'app --password ***'");
  const Outcome outcome = box_.Run(setup_ + "KERNELIGHT_OPTIONS=\"-e HF_TOKEN=hunter2 -o 'open\" " +
                                   "LD_PRELOAD=$BUILD/lib/libkernelight.so fake_program launch:k");
  EXPECT_THAT(outcome.err, HasSubstr("HF_TOKEN=*** -o"));
}

}  // namespace
}  // namespace klt::test
