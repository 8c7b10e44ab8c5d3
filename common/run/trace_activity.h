#pragma once

#include <string>

namespace klt {

// Whether an agent may still append to the file, which must then be neither copied nor deleted.
// The agent's lock tells. On a file system without locks, such as Lustre by default, the answer is
// yes until the recording is seen to be complete, or its process to have ended.
bool MayStillBeWritten(const std::string& path);

}  // namespace klt
