#pragma once

#include "proto/events.h"

namespace klt::viewer {

// No GPU work moves 0 bytes, so that stands for a size that an imported file did not give.
inline bool HasSize(const Transfer& transfer) { return transfer.bytes != 0; }

}  // namespace klt::viewer
