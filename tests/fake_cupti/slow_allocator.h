#pragma once

namespace klt::fake {

// From here on each allocation of this thread takes a millisecond, so that another thread meets it
// inside whatever lock it holds meanwhile. Sanitizers keep their own allocator, at its usual speed.
void AllocateSlowlyOnThisThread();

}  // namespace klt::fake
