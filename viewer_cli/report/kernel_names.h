// What the page calls each kernel.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace klt::viewer::report {

std::string PageKernelName(std::string_view symbol);

// The same by symbol, but no two read alike: those that would, get the words that tell them apart.
std::map<std::string_view, std::string> DistinctKernelNames(
    const std::set<std::string_view>& symbols);

}  // namespace klt::viewer::report
