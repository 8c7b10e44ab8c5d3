// What ran in the traced repetition of a group whose counters were taken in passes.
#pragma once

#include <cstdint>
#include <vector>

#include "viewer_cli/table/table.h"
#include "viewer_cli/trace/counted_work.h"

namespace klt::viewer {

struct GroupContents {
  struct Member {
    uint32_t kernel = 0;
    uint64_t launches = 0;
    int64_t total_ns = 0;
  };

  std::vector<Member> kernels{};  // The costliest first.
  uint64_t launches = 0;
  int64_t busy_ns = 0;  // In which any of its kernels or copies ran.
  int64_t span_ns = 0;  // From the start of the first to the end of the last.
};

GroupContents ContentsOf(const GroupWork& work, const Counters& group);

// One row for each kernel.
Table ContentsTable(const Trace& trace, const GroupContents& contents);

}  // namespace klt::viewer
