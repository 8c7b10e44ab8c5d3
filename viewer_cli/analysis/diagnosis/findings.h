#pragma once

#include <optional>
#include <span>
#include <vector>

#include "viewer_cli/analysis/diagnosis/diagnosis.h"
#include "viewer_cli/analysis/diagnosis/host_calls.h"
#include "viewer_cli/analysis/diagnosis/lane.h"
#include "viewer_cli/analysis/source/python_sources.h"

namespace klt::viewer::diagnosis {

// What the rules of rules.h find, if it matters and saves `least_ns`, as the findings and notes of
// a diagnosis. `mean` is the mean of the lanes' breakdowns.
Diagnosis FindFaults(const Model& trace, const HostCalls& calls, std::span<const Lane> lanes,
                     const Breakdown& mean, int64_t least_ns);
// Adds those to the other findings.
void AddFaults(Diagnosis faults, Diagnosis& diagnosis);
// Whether it is the finding on the first start-up, and the others matter more.
bool GivesWay(const Finding& startup, const std::vector<Finding>& others);

// By their savings, but a hidden finding after those that hide it. Whoever names a kernel asks
// about it first.
void Order(bool puts_kernels_first, std::vector<Finding>& findings);

// Unless the diagnosis has it already.
void AddNote(const std::string& note, Diagnosis& diagnosis);
// Nothing for the frame 0. If its text cannot be had, a note says why.
std::optional<SourceLine> PythonSourceOf(const Model& model, uint32_t frame, PythonSources& sources,
                                         Diagnosis& diagnosis);
// The evidence of one of several lanes, with its name.
std::string OnLanes(std::span<const Lane> lanes, const Lane& lane, size_t count,
                    const std::string& evidence);

// Nothing if no time would be left.
std::optional<double> Speedup(int64_t time_ns, int64_t saved_ns);

}  // namespace klt::viewer::diagnosis
