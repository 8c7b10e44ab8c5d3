#pragma once

#include <cstddef>

#include "viewer_cli/report/json.h"
#include "viewer_cli/report/kernel_index.h"
#include "viewer_cli/table/table.h"

namespace klt::viewer::report {

// Of a tree, the deepest rows are left out first.
inline constexpr size_t kMostRows = 10'000;

// The terminal's columns and texts, with the values to sort by. Rows link to the kernels, lines and
// ranges that they name.
Json TableData(const Table& table, const KernelIndex& kernels);

// A note for the terminal names options of `stats`, which `report` does not have.
std::string NoteForPage(std::string note);

}  // namespace klt::viewer::report
