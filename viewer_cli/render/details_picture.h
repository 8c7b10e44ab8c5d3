#pragma once

#include <ostream>

#include "viewer_cli/analysis/sections/details.h"
#include "viewer_cli/render/terminal.h"

namespace klt::viewer {

// With `explains`, each value is followed by its whole metric name and its meaning.
void DrawAllDetails(const Model& trace, const std::vector<const SectionKind*>& sections,
                    bool explains, const Terminal& terminal, std::ostream& out,
                    const std::vector<std::string>& source_folders = {});

}  // namespace klt::viewer
