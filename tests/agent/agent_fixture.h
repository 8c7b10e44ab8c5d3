// Runs the real agent on the fake GPU. tests/fake_cupti/ explains the steps and the faults.
#pragma once

#include <gmock/gmock.h>

#include <chrono>
#include <functional>
#include <future>

#include "common/base/text.h"
#include "tests/format/recording.h"
#include "tests/support/harness.h"

namespace klt::test {

inline std::vector<std::string> TimedKernels(const Recording& recording) {
  std::vector<std::string> names;
  for (const KernelEvent& kernel : recording.kernels) {
    if (IsTimed(kernel.work.time)) names.emplace_back(kernel.name);
  }
  return names;
}

class AgentTest : public testing::Test {
 protected:
  // Runs a command line in which $AGENT is the library's path.
  Outcome Run(const std::string& command) const {
    return box.Run(
        "unset ${!KERNELIGHT_*} ${!FAKE_*} ${!CUDA_*} ${!NVTX_*}\n"
        "export LD_LIBRARY_PATH=$BUILD/tests/fake\n"
        "export KERNELIGHT_CUPTI=$BUILD/tests/fake/libcupti.so.13\n"
        "AGENT=$BUILD/lib/libkernelight.so\n" +
        command);
  }

  // The command that records `steps` into t.klt, printing problems only.
  static std::string Preloaded(const std::string& options, const std::string& steps,
                               const std::string& environment = "") {
    return "KERNELIGHT_OPTIONS=" + JoinWords({"-q -o t.klt " + options}) + " " + environment +
           " LD_PRELOAD=$AGENT fake_program " + steps;
  }

  Recording Load(const std::string& name = "t.klt") const {
    return DecodeRecording(box.Read(name));
  }

  // Records a run in which nothing is to go wrong.
  Recording Record(const std::string& options, const std::string& steps,
                   const std::string& environment = "") const {
    const Outcome outcome = Run(Preloaded("-f " + options, steps, environment));
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.err, "");
    Recording recording = Load();
    EXPECT_TRUE(recording.complete);
    return recording;
  }

  // The steps wait at `await:go` until t.klt, as far as it has been written, meets `condition`.
  Outcome RunUntil(const std::string& command,
                   const std::function<bool(const Recording&)>& condition) const {
    auto outcome = std::async(std::launch::async, [&] { return Run(command); });
    const auto is_met = [&] {
      try {
        return condition(Load());
      } catch (const std::runtime_error&) {
        return false;  // The file is not there yet, or a chunk is half written.
      }
    };
    // The program gives up waiting after a minute, with a status that fails the test.
    while (outcome.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      if (is_met()) box.Write("go", "");
    }
    return outcome.get();
  }

  const Sandbox box;
};

}  // namespace klt::test
