// A CodeProfile in words and shares, so that every output says the same.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "viewer_cli/analysis/source/code_profile.h"

namespace klt::viewer {

inline constexpr const char* kStandInNote =
    "Values by instruction are of later launches of this kernel, since this one could not be run "
    "again. They differ from it if the data does.";

// In percent of the launch's total. Nothing if the tally was not collected, or the total is 0.
std::optional<double> ShareOf(const CodeProfile& profile, const CodeCost& cost, Tally tally);

// "long scoreboard" for long_scoreboard, "LG throttle" for lg_throttle, "issuing" for selected.
std::string StallWords(std::string_view reason);
// The reason with the most samples, other than "selected".
std::optional<std::string> MainStall(const CodeProfile& profile, const CodeCost& cost);
// "long scoreboard 45%, LG throttle 38%": the largest shares of these samples.
std::string StallsText(const CodeProfile& profile, const CodeCost& cost);

// "matmul.cu:24", with as much of the path as tells the profile's files apart.
std::string PlaceText(const CodeProfile& profile, CodeLine place);

// How the values were got, and which are missing. Without kStandInNote.
std::string MethodNote(const CodeProfile& profile);

}  // namespace klt::viewer
