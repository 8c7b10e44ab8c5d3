#pragma once

#include <string>
#include <vector>

namespace klt {

// Where the loader would look for a library of this name. dlopen can only give the first that is
// there, and only by loading it.
std::vector<std::string> FilesOnLibraryPath(const std::string& name);

}  // namespace klt
