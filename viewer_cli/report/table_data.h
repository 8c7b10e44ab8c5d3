#pragma once

#include <string>
#include <string_view>

#include "viewer_cli/report/json.h"
#include "viewer_cli/report/kernel_index.h"
#include "viewer_cli/table/table.h"

namespace klt::viewer::report {

std::string PageKernelName(std::string_view symbol);

// The terminal's columns and texts, with the values to sort by. Rows link to the kernels they name.
Json TableData(const Table& table, const KernelIndex& kernels);

}  // namespace klt::viewer::report
