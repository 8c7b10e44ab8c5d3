// Lines or instructions, each beside its costs.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "viewer_cli/analysis/source/code_profile.h"
#include "viewer_cli/render/terminal.h"

namespace klt::viewer {

struct SheetRow {
  std::string label{};             // Without one, the text is a heading over the rows that follow.
  const CodeCost* cost = nullptr;  // Null for a line without code, whose text is cut to fit.
  std::string text{};
  std::vector<std::string> remarks{};
};

struct Sheet {
  std::string title{};
  const char* label_heading = "";
  const char* text_heading = "";
  bool is_listing = false;  // Its labels are numbers.
  std::vector<SheetRow> rows{};
};

// Leaves out the columns that are 0 for the whole launch, and on a narrow terminal rounds counts.
void DrawSheet(const Sheet& sheet, const CodeProfile& code, const Terminal& terminal,
               std::ostream& out);

}  // namespace klt::viewer
