#pragma once

#include <ostream>

#include "viewer_cli/table/table.h"

namespace klt::viewer {

// CSV as Nsight Compute writes it: every cell in quotes, and no number with an exponent. Scripts
// tell its rows from a program's output by the quote that starts them.
void WriteQuotedCsv(const Table& table, std::ostream& out);

}  // namespace klt::viewer
