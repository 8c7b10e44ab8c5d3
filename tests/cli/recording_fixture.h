#pragma once

#include "tests/cli/fixture.h"

namespace klt::test {

// Runs `record` and the real agent on the fake GPU. tests/fake_cupti/ explains the steps.
class OnFakeGpu : public Cli {
 protected:
  OnFakeGpu() {
    setup_ =
        "unset ${!KERNELIGHT_*} ${!FAKE_*} ${!CUDA_*} ${!NVTX_*} ${!SLURM_*} ${!PMI*} RANK\n"
        "export LD_LIBRARY_PATH=$BUILD/tests/fake\n"
        "export KERNELIGHT_CUPTI=$BUILD/tests/fake/libcupti.so.13\n";
  }

  // The names of one kind of event, in order.
  std::vector<std::string> Names(const std::string& kind,
                                 const std::string& files = "t.klt") const {
    std::vector<std::string> names;
    for (const Json& row : Rows("timeline " + files, "events")) {
      if (row["kind"] == kind) names.push_back(row["name"]);
    }
    return names;
  }
};

}  // namespace klt::test
