#pragma once

#include <cstdint>
#include <vector>

#include "proto/trace.pb.h"
#include "viewer_cli/trace/outline.h"

namespace klt::viewer {

// The arguments of one block of events. Only those of the rows that are asked for enter the trace.
class ArgumentLoader {
 public:
  ArgumentLoader(const pb::ArgumentColumns& columns, int rows, const Recording& recording,
                 Outline& outline, Trace& trace);

  // If so, no row has any.
  bool is_malformed() const { return is_malformed_; }

  // Returns the list for Trace::ArgumentsOf. `domain` is the text that categories are named in.
  uint32_t Load(int row, uint32_t domain = 0) { return starts_.empty() ? 0 : Append(row, domain); }

 private:
  uint32_t Append(int row, uint32_t domain);

  const pb::ArgumentColumns& columns_;
  const Recording& recording_;
  Outline& outline_;
  Trace& trace_;
  std::vector<int> starts_;  // Of each row, and then the end.
  bool is_malformed_ = false;
};

}  // namespace klt::viewer
