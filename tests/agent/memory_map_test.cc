// Which region an argument is taken to mean, where allocations lie side by side.
#include "cupti_agent/counters/replay/memory_map.h"

#include <gtest/gtest.h>

namespace klt::agent {
namespace {

constexpr CUdeviceptr kBlock = 64 << 20;

// Private, managed, private, exported and private.
MemoryMap SideBySide() {
  MemoryMap map;
  for (CUdeviceptr i = 1; i <= 5; ++i) {
    map.Append({.extent = {i * kBlock, (i + 1) * kBlock},
                .reservation = i * kBlock,
                .why_shared = i % 2 == 0 ? "shared" : nullptr,
                .is_managed = i == 2});
  }
  return map;
}

TEST(MemoryMap, TakesAPointerJustOutsideSharedMemoryToMeanIt) {
  const MemoryMap map = SideBySide();
  EXPECT_EQ(map.SharedRegionBeside(2 * kBlock - 4), &map.regions[1]);
  EXPECT_EQ(map.SharedRegionBeside(2 * kBlock - 100'000), &map.regions[1]);
  EXPECT_EQ(map.SharedRegionBeside(3 * kBlock), &map.regions[1]);
  EXPECT_EQ(map.SharedRegionBeside(4 * kBlock - 4), &map.regions[3]);
}

TEST(MemoryMap, LeavesOtherPointersToTheirPrivateRegion) {
  const MemoryMap map = SideBySide();
  for (const CUdeviceptr argument :
       {kBlock, kBlock + kBlock / 2, 3 * kBlock + 4, 5 * kBlock, 6 * kBlock}) {
    EXPECT_EQ(map.SharedRegionBeside(argument), nullptr) << argument;
    EXPECT_EQ(map.regions.at(map.Find(argument).value_or(1)).why_shared, nullptr) << argument;
  }
  EXPECT_EQ(map.Find(kBlock - 1), std::nullopt);
}

TEST(MemoryMap, AddsAnIndexThatIsTooLargeForASizeToEachPointer) {
  const MemoryMap map = SideBySide();
  const auto reached = [&](CUdeviceptr pointer, int64_t number) {
    return map.SharedRegionAtDistance(std::array{static_cast<CUdeviceptr>(number), pointer});
  };
  constexpr int64_t kSize = kBlock;
  EXPECT_EQ(reached(kBlock, 3 * kSize + 8), &map.regions[3]);
  EXPECT_EQ(reached(3 * kBlock, -kSize / 8), &map.regions[1]);
  EXPECT_EQ(reached(kBlock, kSize / 4), nullptr);
  EXPECT_EQ(reached(kBlock, 100 * kSize), nullptr);
}

TEST(MemoryMap, FollowsAnyIndexThatLeadsToTheStartOfSharedMemory) {
  constexpr CUdeviceptr kSmall = CUdeviceptr{1} << 40;
  constexpr CUdeviceptr kShared = kSmall + kBlock;
  constexpr CUdeviceptr kLarge = kShared + kBlock;
  MemoryMap map;
  map.Append({.extent = {kSmall, kSmall + 4096}, .reservation = kSmall});
  map.Append({.extent = {kShared, kLarge}, .reservation = kShared, .why_shared = "shared"});
  map.Append({.extent = {kLarge, kLarge + 6 * kBlock}, .reservation = kLarge});
  const auto reached = [&](CUdeviceptr pointer, int32_t index) {
    return map.SharedRegionAtDistance(std::array{pointer}, std::array{index});
  };
  constexpr int32_t kFloats = kBlock / 4;
  EXPECT_EQ(reached(kSmall, kFloats), &map.regions[1]);
  EXPECT_EQ(reached(kLarge, -kFloats), &map.regions[1]);
  EXPECT_EQ(reached(kSmall, kFloats + 1), nullptr);
  EXPECT_EQ(map.SharedRegionAtDistance(std::array{kSmall, kLarge, kBlock / 8}), &map.regions[1]);
}

}  // namespace
}  // namespace klt::agent
