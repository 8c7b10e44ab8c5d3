#pragma once

#include <ostream>
#include <vector>

#include "viewer_cli/render/terminal.h"
#include "viewer_cli/table/table.h"

namespace klt::viewer {

// A value as people read it. A kernel's symbol stays as it is.
std::string CellText(const Cell& cell, Kind kind);

// Fitted to the terminal: names are shortened, minor columns dropped, and what is still too wide
// continues in a second block.
void WriteText(const Table& table, const Terminal& terminal, std::ostream& out);

void WriteCsv(const Table& table, std::ostream& out);

// One object, with an array of rows under each table's name.
void WriteJson(const std::vector<Table>& tables, std::ostream& out);

// For the Python package: a line of JSON with the columns' names and Arrow types, and one for each
// row.
void WriteJsonLines(const Table& table, std::ostream& out);

}  // namespace klt::viewer
