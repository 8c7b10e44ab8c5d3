// What kernelight.bench and kernelight.compare return: one JSON object with the fields of the
// result, and with `text`, which shows it to people.
#pragma once

#include <ostream>

#include "viewer_cli/analysis/bench/change.h"
#include "viewer_cli/render/terminal.h"

namespace klt::viewer {

struct BenchPage {
  bool is_cold = true;
  Terminal terminal{};
};

void WriteTiming(const bench::Timing& timing, const BenchPage& page, std::ostream& out);
void WriteChange(const bench::Change& change, const bench::Timing& before,
                 const bench::Timing& after, const BenchPage& page, std::ostream& out);

}  // namespace klt::viewer
