#pragma once

#include <ostream>
#include <string>

#include "viewer_cli/table/table.h"

namespace klt::viewer {

// A spreadsheet runs a cell that starts with =, +, - or @ as a formula, so such text gets an
// apostrophe in front. A negative number is no formula, and stays as it is.
std::string DefusedForSpreadsheets(const std::string& text);

// CSV as Nsight Compute writes it: every cell in quotes, and no number with an exponent. Scripts
// tell its rows from a program's output by the quote that starts them.
void WriteQuotedCsv(const Table& table, std::ostream& out);

}  // namespace klt::viewer
