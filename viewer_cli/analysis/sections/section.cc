#include "viewer_cli/analysis/sections/section.h"

#include <algorithm>

namespace klt::viewer {

std::vector<Figure> FiguresOf(const LaunchValues& values, std::initializer_list<FigureSpec> specs) {
  std::vector<Figure> figures;
  for (const FigureSpec& spec : specs) {
    figures.push_back({values.Find(spec.metric), spec.label, spec.meaning});
  }
  return figures;
}

FigureGroup List(const LaunchValues& values, const std::string& title,
                 std::initializer_list<FigureSpec> specs, const char* meaning) {
  return {title, meaning, Layout::kList, FiguresOf(values, specs)};
}

FigureGroup Ranked(const LaunchValues& values, const char* title, const char* meaning,
                   std::initializer_list<FigureSpec> specs) {
  FigureGroup group{title, meaning, Layout::kRanked, FiguresOf(values, specs)};
  SortLargestFirst(group);
  return group;
}

void SortLargestFirst(FigureGroup& group) {
  std::stable_sort(group.figures.begin(), group.figures.end(),
                   [](auto& a, auto& b) { return a.amount.optional() > b.amount.optional(); });
}

}  // namespace klt::viewer
