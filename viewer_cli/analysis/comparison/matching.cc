#include "viewer_cli/analysis/comparison/matching.h"

#include <absl/container/node_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <functional>

#include "common/base/failure.h"
#include "common/base/kernel_filter.h"
#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "viewer_cli/analysis/occupancy/occupancy.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::comparison {
namespace {

using Key = std::function<std::string(const KernelRuns&)>;

// Profilers differ in whether they demangle, and in where they put spaces.
std::string Signature(const KernelRuns& kernel) {
  return absl::StrReplaceAll(Demangle(kernel.symbol), {{" ", ""}});
}
std::string Name(const KernelRuns& kernel) {
  return absl::StrReplaceAll(QualifiedName(kernel.symbol), {{" ", ""}});
}
std::string Function(const KernelRuns& kernel) { return FunctionName(kernel.symbol); }

std::string Grid(const KernelRuns& kernel) { return DimensionsText(kernel.shape.grid); }
std::string Launch(const KernelRuns& kernel) {
  return Grid(kernel) + "/" + DimensionsText(kernel.shape.block);
}
std::string Threads(const KernelRuns& kernel) {
  return std::to_string(SizeOf(kernel.shape.grid) * SizeOf(kernel.shape.block));
}
std::string LaunchAndMemory(const KernelRuns& kernel) {
  return absl::StrCat(Launch(kernel), " ", DimensionsText(kernel.shape.cluster), " ",
                      kernel.shape.dynamic_shared_bytes);
}
std::string LaunchAndCode(const KernelRuns& kernel) {
  const LaunchShape& shape = kernel.shape;
  return absl::StrCat(LaunchAndMemory(kernel), " ", shape.registers_per_thread, " ",
                      shape.static_shared_bytes, " ", shape.local_bytes_per_thread, " ",
                      kernel.code_variant);
}

// `name` goes by the symbol alone, which can come in thousands of shapes.
Key Both(const Key& name, const Key& shape) {
  return [=, names = absl::node_hash_map<std::string, std::string>()](
             const KernelRuns& kernel) mutable {
    const auto [known, is_new] = names.try_emplace(kernel.symbol);
    if (is_new) known->second = name(kernel);
    return known->second + '\n' + shape(kernel);
  };
}

// Matches the kernels whose key occurs once on each side. Those that are matched already count as
// occurrences if `among_all`: what is left of a name with many shapes is no match.
void MatchUnique(const Key& key, MatchedBy by, bool among_all, Matching& matching) {
  if (matching.only_before.empty() || matching.only_after.empty()) return;
  struct Occurrences {
    std::array<size_t, 2> counts{};
    const KernelRuns* after = nullptr;
  };
  absl::node_hash_map<std::string, Occurrences> groups;
  std::array<std::vector<Occurrences*>, 2> of_kernels;
  const std::array sides = {&matching.only_before, &matching.only_after};
  for (const size_t side : {0, 1}) {
    for (const KernelRuns* kernel : *sides[side]) {
      Occurrences* group = of_kernels[side].emplace_back(&groups[key(*kernel)]);
      ++group->counts[side];
      group->after = kernel;
    }
  }
  if (among_all) {
    for (const Match& match : matching.matches) groups[key(*match.before)].counts = {};
  }
  for (const size_t side : {0, 1}) {
    const Kernels kernels = std::exchange(*sides[side], {});
    for (size_t i = 0; i < kernels.size(); ++i) {
      const auto& [counts, after] = *of_kernels[side][i];
      if (counts[0] != 1 || counts[1] != 1) {
        sides[side]->push_back(kernels[i]);
      } else if (side == 0) {
        matching.matches.push_back({kernels[i], after, by});
      }
    }
  }
}

// A new winner of Triton's autotuner may have any shape, even that of another problem's old one. If
// both runs have as many winners of a name, they met the same problems in the same order.
void MatchWinners(const Capture& before, const Capture& after, Matching& matching) {
  std::map<std::string_view, int> surplus;
  for (const KernelRuns& kernel : before.kernels) {
    if (kernel.turn != 0) ++surplus[kernel.symbol];
  }
  for (const KernelRuns& kernel : after.kernels) {
    if (kernel.turn != 0) --surplus[kernel.symbol];
  }
  if (surplus.empty()) return;
  const Key by_turn = [&](const KernelRuns& kernel) {
    const bool has_twin = kernel.turn != 0 && surplus[kernel.symbol] == 0;
    return has_twin ? absl::StrCat(kernel.symbol, " ", kernel.turn)
                    : absl::StrCat(reinterpret_cast<uintptr_t>(&kernel));
  };
  MatchUnique(by_turn, MatchedBy::kName, false, matching);
}

// From the strictest likeness to the loosest, so that a recompiled kernel still finds its match.
void MatchByName(Matching& matching) {
  MatchUnique(Both(Name, LaunchAndMemory), MatchedBy::kNameAndShape, false, matching);
  MatchUnique(Both(Name, Launch), MatchedBy::kNameAndShape, false, matching);
  MatchUnique(Both(Name, Threads), MatchedBy::kName, false, matching);
  MatchUnique(Name, MatchedBy::kName, true, matching);
  MatchUnique(Function, MatchedBy::kName, true, matching);
}

absl::StatusOr<Kernels> SelectSome(const Capture& capture, const std::string& selector,
                                   const std::string& flag, const std::string& where) {
  absl::StatusOr<Kernels> kernels = Select(capture, selector);
  if (!kernels.ok() || !kernels->empty()) return kernels;
  std::vector<std::string> names;
  names.reserve(capture.kernels.size());
  const bool has_shape = selector.find('@') != std::string::npos;
  for (const KernelRuns& kernel : capture.kernels) {
    names.push_back(Function(kernel) + (has_shape ? "@" + Launch(kernel) : ""));
  }
  return absl::NotFoundError(absl::StrCat(
      flag, ": ", where, " has no kernel '", selector, "'. ",
      names.empty() ? "It has none at all." : "Did you mean " + Nearest(selector, names) + "?"));
}

std::string ChoiceNote(const std::string& selector, const Kernels& kernels) {
  return absl::StrCat("'", selector, "' is ", kernels.size(), " kernels; the costliest, ",
                      Function(*kernels[0]), "@", Launch(*kernels[0]),
                      ", stands in where no shape is the same. NAME@GRID/BLOCK picks another.");
}

absl::StatusOr<Matching> MatchByHand(const Capture& before, const Capture& after,
                                     const std::string& request) {
  const size_t equals = request.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == request.size()) {
    return absl::InvalidArgumentError("--match: '" + request +
                                      "' is not OLD=NEW, such as matmul_naive=matmul_tiled.");
  }
  const std::string old_name = request.substr(0, equals);
  const std::string new_name = request.substr(equals + 1);
  const absl::StatusOr<Kernels> olds = SelectSome(before, old_name, "--match", "the first trace");
  if (!olds.ok()) return olds.status();
  const absl::StatusOr<Kernels> news = SelectSome(after, new_name, "--match", "the second trace");
  if (!news.ok()) return news.status();
  Matching matching{.only_before = *olds, .only_after = *news};
  for (const Key& key : {Key(Launch), Key(Threads), Key(Grid)}) {
    MatchUnique(key, MatchedBy::kHand, false, matching);
  }
  if (matching.matches.empty()) {
    matching.matches.push_back({olds->front(), news->front(), MatchedBy::kHand});
    if (olds->size() > 1) matching.notes.push_back(ChoiceNote(old_name, *olds));
    if (news->size() > 1) matching.notes.push_back(ChoiceNote(new_name, *news));
  }
  return matching;
}

}  // namespace

absl::StatusOr<Kernels> Select(const Capture& capture, const std::string& selector) {
  try {
    const KernelFilter filter(selector);
    Kernels selected;
    for (const KernelRuns& kernel : capture.kernels) {
      if (filter.MatchesShape(kernel.shape.grid, kernel.shape.block) &&
          filter.Matches(kernel.symbol)) {
        selected.push_back(&kernel);
      }
    }
    return selected;
  } catch (const Failure& failure) {
    return absl::InvalidArgumentError(failure.what());
  }
}

absl::StatusOr<Matching> MatchCaptures(const Capture& before, const Capture& after,
                                       const std::string& selector,
                                       const std::vector<std::string>& by_hand) {
  const absl::StatusOr<Kernels> olds = Select(before, selector);
  if (!olds.ok()) return olds.status();
  Matching matching{.only_before = *olds, .only_after = *Select(after, selector)};
  // First, so that a kernel that is paired by hand does not orphan its own twin.
  MatchUnique(Both(Signature, LaunchAndCode), MatchedBy::kNameAndShape, false, matching);
  for (const std::string& request : by_hand) {
    const absl::StatusOr<Matching> asked = MatchByHand(before, after, request);
    if (!asked.ok()) return asked.status();
    matching.notes.insert(matching.notes.end(), asked->notes.begin(), asked->notes.end());
    for (const Match& match : asked->matches) {
      std::erase_if(matching.matches, [&](const Match& known) {
        return known.before == match.before && known.after == match.after;
      });
      matching.matches.push_back(match);
      std::erase(matching.only_before, match.before);
      std::erase(matching.only_after, match.after);
    }
  }
  MatchWinners(before, after, matching);
  MatchByName(matching);
  if (matching.matches.empty()) {
    MatchUnique([](const KernelRuns&) { return ""; }, MatchedBy::kBeingAlone, false, matching);
  }
  return matching;
}

absl::StatusOr<Matching> MatchWithBaseline(const Capture& capture, const std::string& baseline,
                                           const std::string& selector) {
  const absl::StatusOr<Kernels> bases = SelectSome(capture, baseline, "--baseline", "the trace");
  if (!bases.ok()) return bases.status();
  absl::StatusOr<Kernels> others = SelectSome(capture, selector, "-k", "the trace");
  if (!others.ok()) return others.status();
  const std::set<const KernelRuns*> is_base(bases->begin(), bases->end());
  std::erase_if(*others, [&](const KernelRuns* kernel) { return is_base.contains(kernel); });
  if (others->empty()) {
    return absl::NotFoundError(
        "--baseline: there is no other kernel to compare with '" + baseline +
        "'. To compare two of one name, write NAME<ARGUMENTS> or NAME@GRID.");
  }
  std::map<std::string, const KernelRuns*> by_shape;
  for (const KernelRuns* base : *bases) {
    by_shape.try_emplace(Launch(*base), base);
    by_shape.try_emplace(Threads(*base), base);
  }
  Matching matching;
  for (const KernelRuns* kernel : *others) {
    auto alike = by_shape.find(Launch(*kernel));
    if (alike == by_shape.end()) alike = by_shape.find(Threads(*kernel));
    matching.matches.push_back(
        {alike != by_shape.end() ? alike->second : bases->front(), kernel, MatchedBy::kHand});
  }
  if (bases->size() > 1) matching.notes.push_back(ChoiceNote(baseline, *bases));
  return matching;
}

}  // namespace klt::viewer::comparison
