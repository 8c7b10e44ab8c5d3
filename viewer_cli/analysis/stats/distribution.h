#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "viewer_cli/model/statistics.h"

namespace klt::viewer {

// How often each value occurs, in bounded memory. Once there are too many distinct values, they
// keep only their leading bits. The result does not depend on the order in which they are added.
class Distribution {
 public:
  static std::string Encode(const Values& values);

  // Takes what Encode gave. Returns false if it is damaged.
  bool Add(std::string_view encoded);
  double Median();
  // The most by which that is off, as a share of it; 0 if it is exact.
  double error() const;

 private:
  void Compact();

  std::vector<std::pair<uint64_t, uint64_t>> counts_;
  size_t compacted_ = 0;  // So many of them are in order, and distinct.
  int bits_ = 64;
};

}  // namespace klt::viewer
