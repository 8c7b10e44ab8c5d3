// Which kernels could wait for other work, judged from real machine code.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iterator>

#include "cupti_agent/counters/replay/cubin_symbols.h"

namespace klt::agent {
namespace {

constexpr std::array kPolling = {
    "polls_volatile",    "polls_any_memory",    "polls_acquiring",    "polls_relaxed",
    "polls_past_l1",     "polls_by_adding",     "polls_after_fences", "polls_by_adding_floats",
    "polls_by_swapping", "polls_by_exchanging", "polls_surface",      "polls_in_a_function"};

CubinSymbols SymbolsOf(const std::string& name) {
  std::ifstream file(std::filesystem::path(KERNELIGHT_POLLING_CUBINS) / (name + ".cubin"));
  return CubinSymbols::Of(std::string(std::istreambuf_iterator<char>(file), {}));
}

TEST(PollingCode, IsToldFromOtherCodeOnEveryGeneration) {
  for (const char* name : {"75", "80", "90", "100", "120"}) {
    const CubinSymbols symbols = SymbolsOf(name);
    for (const char* kernel : kPolling) {
      EXPECT_TRUE(symbols.HasFunction(kernel) && symbols.MayWait(kernel)) << name << " " << kernel;
    }
    for (const char* kernel : {"adds", "counts", "reduces"}) {
      EXPECT_TRUE(symbols.HasFunction(kernel) && !symbols.MayWait(kernel)) << name << " " << kernel;
    }
  }
}

TEST(PollingCode, InAFunctionOfItsOwnCountsForEveryKernel) {
  EXPECT_TRUE(SymbolsOf("relocatable").MayWait("adds"));
}

}  // namespace
}  // namespace klt::agent
