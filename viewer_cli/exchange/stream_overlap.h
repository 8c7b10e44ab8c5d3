#pragma once

#include "viewer_cli/exchange/imported.h"

namespace klt::viewer {

// Adds notices to a process whose kernels do not run one after the other on their streams. The
// times stay as the file has them.
void NoteOverlapOnStreams(ImportedProcess& process);

}  // namespace klt::viewer
