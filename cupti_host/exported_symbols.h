#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace klt {

// The symbols with this prefix that a shared library defines, read from its file without loading
// it. Nothing if the file is absent, damaged or no library of this machine's word size.
std::optional<std::set<std::string>> ExportedSymbols(const std::string& path,
                                                     std::string_view prefix);

}  // namespace klt
