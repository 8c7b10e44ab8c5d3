// What the libraries on a Python stack say that it is doing.
#pragma once

#include <cstdint>
#include <vector>

#include "viewer_cli/model/model.h"

namespace klt::viewer::diagnosis {

enum Trait : uint32_t {
  kLoadsData = 1 << 0,
  kAwaitsWorkers = 1 << 1,
  kStartsWorkers = 1 << 2,  // Or ends them.
  kFetches = 1 << 3,        // A batch from a data set.
  kSaves = 1 << 4,
  kLogs = 1 << 5,
  kTracesJax = 1 << 6,
  kChecksAnomalies = 1 << 7,
  kEmptiesCache = 1 << 8,
  kMovesModule = 1 << 9,
  kCallsModule = 1 << 10,
  kStepsEachTensor = 1 << 11,
  kScalesGradients = 1 << 12,
  kBreaksGraph = 1 << 13,
  kAwaitsBackward = 1 << 14,
  kAwaitsQueue = 1 << 15,
  kCompiles = 1 << 16,
  kRunsOptax = 1 << 17,
  kAwaitsJax = 1 << 18,
  kUploadsToJax = 1 << 19,
  kReadsFile = 1 << 20,
};

// By stack: the traits of all its frames.
std::vector<uint32_t> FindTraits(const Model& model);

}  // namespace klt::viewer::diagnosis
