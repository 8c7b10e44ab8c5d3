#include "viewer_cli/analysis/diagnosis/job/merged_findings.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>

#include "viewer_cli/analysis/diagnosis/findings.h"
#include "viewer_cli/analysis/stats/merged_table.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

// One finding on all the ranks that have it.
struct Merged {
  const RankDiagnosis* part = nullptr;  // Where it saves most.
  size_t place = 0;
  double saved_ns = 0;  // Of all lanes together, as is the next.
  double saved_alone_ns = 0;
  std::vector<uint32_t> ranks{};

  const Finding& largest() const { return part->own.findings[place]; }
};

// Other ranks wait for the slowest, so the mean may be less than what one rank must save.
bool MattersToJob(const Finding& finding, const Breakdown& mean, int64_t least_ns) {
  if (finding.kernel) return finding.saved_ns >= mean[Part::kKernels] / 1000;
  return finding.saved_ns >=
         std::max(least_ns, mean.working_ns() / (finding.is_predicted ? 1000 : 20));
}

Finding FindingOf(const Merged& all, size_t parts, const Diagnosis& whole) {
  Finding finding = all.largest();
  const auto lanes = static_cast<double>(whole.gpus.size());
  finding.saved_ns = static_cast<int64_t>(all.saved_ns / lanes);
  finding.saved_alone_ns = static_cast<int64_t>(all.saved_alone_ns / lanes);
  SetSpeedups(whole.breakdown, finding.working_speedup.has_value(), finding);
  finding.ranks = all.ranks;
  if (finding.kernel && all.ranks.size() == parts) return finding;
  if (!all.part->rank) {
    // Of several processes, the evidence says which, unless it is of a kernel on all of them.
    if (const auto& gpus = all.part->own.gpus; gpus.size() == 1)
      finding.evidence = absl::StrCat("On process ", gpus.front().pid, ": ", finding.evidence);
    return finding;
  }
  finding.evidence = absl::StrCat(
      "On rank ", *all.part->rank,
      all.ranks.size() > 1 ? ", and " + NumberText(all.ranks.size() - 1.0) + " more like it" : "",
      ": ", finding.evidence);
  return finding;
}

void MergeSoundKernels(std::span<const RankDiagnosis> parts, Diagnosis& whole) {
  std::map<std::tuple<std::string_view, Dim3, Dim3>, size_t> places;
  for (const RankDiagnosis& part : parts) {
    for (const SoundKernel& each : part.own.sound_kernels) {
      const auto [place, is_new] = places.try_emplace(
          {each.kernel, each.shape.grid, each.shape.block}, whole.sound_kernels.size());
      if (is_new) {
        whole.sound_kernels.push_back(each);
      } else {
        whole.sound_kernels[place->second].total_ns += each.total_ns;
      }
    }
  }
  std::ranges::stable_sort(whole.sound_kernels, std::greater(), &SoundKernel::total_ns);
}

}  // namespace

void SetSpeedups(const Breakdown& mean, bool saves_working_time, Finding& finding) {
  finding.program_speedup = Speedup(mean.wall_ns(), finding.saved_ns).value_or(1);
  if (!finding.kernel) finding.estimated_speedup = finding.program_speedup;
  finding.working_speedup =
      saves_working_time ? Speedup(mean.working_ns(), finding.saved_ns) : std::nullopt;
}

void DropFindings(const std::function<bool(const Finding&)>& is_dropped,
                  std::vector<Finding>& findings) {
  std::vector<size_t> places;
  places.reserve(findings.size());
  size_t kept = 0;
  for (const Finding& finding : findings) places.push_back(is_dropped(finding) ? SIZE_MAX : kept++);
  std::vector<Finding> rest;
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i] == SIZE_MAX) continue;
    std::vector<size_t>& hidden_by = rest.emplace_back(std::move(findings[i])).hidden_by;
    for (size_t& other : hidden_by) other = places[other];
    std::erase(hidden_by, SIZE_MAX);
  }
  findings = std::move(rest);
}

void MergeFindings(std::span<const RankDiagnosis> parts, Diagnosis& whole) {
  using Key = std::tuple<std::string_view, std::string_view, Dim3, Dim3, std::string_view, uint32_t,
                         size_t>;
  std::map<Key, size_t> places;
  std::vector<Merged> merged;
  std::vector<std::vector<size_t>> by_part;
  RankNotes notes;
  for (const RankDiagnosis& part : parts) {
    notes.Add(part.rank, part.own.notes);
    std::vector<size_t>& own = by_part.emplace_back();
    std::map<Key, size_t> seen;
    const auto lanes = static_cast<double>(part.own.gpus.size());
    for (const Finding& each : part.own.findings) {
      Key key{each.title,
              each.kernel ? std::string_view(*each.kernel) : "",
              each.shape.grid,
              each.shape.block,
              each.source ? std::string_view(each.source->file) : "",
              each.source ? each.source->line : 0,
              0};
      std::get<6>(key) = seen[key]++;
      const auto [place, is_new] = places.try_emplace(key, merged.size());
      Merged& all = is_new ? merged.emplace_back() : merged[place->second];
      if (is_new || each.saved_ns > all.largest().saved_ns) {
        all.part = &part;
        all.place = own.size();
      }
      all.saved_ns += lanes * each.saved_ns;
      all.saved_alone_ns += lanes * (each.hidden_by.empty() ? each.saved_ns : each.saved_alone_ns);
      if (part.rank) all.ranks.push_back(*part.rank);
      own.push_back(place->second);
    }
  }
  for (const Merged& all : merged) {
    Finding& finding = whole.findings.emplace_back(FindingOf(all, parts.size(), whole));
    for (size_t& other : finding.hidden_by) other = by_part[all.part - parts.data()][other];
  }
  DropFindings(
      [&](const Finding& each) {
        return !MattersToJob(each, whole.breakdown, parts.front().least_ns);
      },
      whole.findings);
  MergeSoundKernels(parts, whole);
  whole.notes = notes.Merged();
}

}  // namespace klt::viewer::diagnosis
