#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <nlohmann/json.hpp>
#include <string>

#include "proto/chunk_builder.h"
#include "tests/support/harness.h"

namespace klt::test {

inline constexpr int64_t kUs = 1'000;
inline constexpr int64_t kMs = 1'000'000;

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using Json = nlohmann::json;

// When a synthetic recording starts, on its own clock.
inline constexpr int64_t kStart = 1'000'000'000;

inline Interval At(int64_t start_ns, int64_t end_ns) {
  return {kStart + start_ns, kStart + end_ns};
}

inline KernelEvent Launch(std::string_view name, Interval time, uint64_t correlation) {
  return {.work = {.stream = {0, 1, 7}, .time = time, .correlation = correlation},
          .name = name,
          .shape = {.grid = {4, 1, 1}, .block = {32, 1, 1}}};
}

// A complete recording, made up by `fill`, of the process `pid`.
inline std::string Synthetic(const std::function<void(ChunkBuilder&)>& fill, uint32_t pid = 100,
                             int64_t unix_offset_ns = 0) {
  std::string bytes;
  ChunkBuilder builder(pid, /*run_id=*/1,
                       {.read_clock =
                            [&] {
                              return ClockSnapshot{kStart, kStart + unix_offset_ns};
                            },
                        .write = [&](std::string_view chunk) { bytes += chunk; }});
  builder.description().SetProcess({.pid = pid, .clock_domain = pid, .start_ns = kStart});
  fill(builder);
  builder.Finish();
  return bytes;
}

// Runs the built CLI in a folder that has the real recordings, matmul.klt and vector_add.klt.
class Cli : public ::testing::Test {
 protected:
  Cli() { box_.Run("cp \"$SOURCE\"/tests/recordings/{matmul,vector_add}.klt ."); }

  Outcome Run(const std::string& arguments) const {
    return box_.Run(setup_ + "\nkernelight " + arguments);
  }

  std::string Out(const std::string& arguments) const {
    const Outcome outcome = Run(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  Json Rows(const std::string& arguments, const std::string& table) const {
    return Json::parse(Out(arguments + " --format json")).at(table);
  }

  // One line on stderr, nothing on stdout, and this status.
  void ExpectRefusal(const std::string& arguments, int status, const std::string& words) const {
    const Outcome outcome = Run(arguments);
    EXPECT_EQ(outcome.status, status) << arguments;
    EXPECT_EQ(outcome.out, "") << arguments;
    EXPECT_THAT(outcome.err, AllOf(StartsWith("kernelight: "), HasSubstr(words))) << arguments;
    EXPECT_EQ(std::count(outcome.err.begin(), outcome.err.end(), '\n'), 1) << outcome.err;
  }

  Sandbox box_;
  std::string setup_;  // Shell lines to run first.
};

}  // namespace klt::test
