#pragma once

#include <ostream>

#include "viewer_cli/analysis/source/source_report.h"
#include "viewer_cli/render/terminal.h"

namespace klt::viewer {

struct SourceView {
  size_t hottest = 10;
  bool lists_source = false;
  bool lists_instructions = false;
};

// The hottest lines, or without lines the hottest instructions; then the listings.
void DrawSource(const LaunchSource& launch, const SourceView& view, const Terminal& terminal,
                std::ostream& out);

}  // namespace klt::viewer
