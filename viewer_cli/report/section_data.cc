#include "viewer_cli/report/section_data.h"

#include <algorithm>
#include <array>

#include "viewer_cli/analysis/comparison/comparison_tables.h"
#include "viewer_cli/analysis/counters/counter_tables.h"
#include "viewer_cli/render/occupancy_picture.h"
#include "viewer_cli/render/section_charts.h"
#include "viewer_cli/report/summary_data.h"
#include "viewer_cli/report/table_data.h"

namespace klt::viewer::report {
namespace {

constexpr size_t kMostSampleSteps = 400;

// The first of `items` that `holds`, where there are any.
template <typename Item, typename Holds>
const Item* Twin(const std::vector<Item>* items, const Holds& holds) {
  if (items == nullptr) return nullptr;
  const auto found = std::find_if(items->begin(), items->end(), holds);
  return found != items->end() ? &*found : nullptr;
}

Json BeforeData(const Figure& figure, const Figure* old) {
  if (old == nullptr || !IsCollected(*old)) return {};
  const bool has_both = figure.amount.is_present() && old->amount.is_present();
  return Json::Object(
      {{"text", FigureText(*old)},
       {"value", old->amount.optional()},
       {"change", has_both ? comparison::CounterChangeText({.unit = figure.unit,
                                                            .before = old->amount.value,
                                                            .after = figure.amount.value})
                           : Json()}});
}

Json FigureData(const Figure& figure, const Figure* old) {
  return Json::Object({{"label", figure.label},
                       {"metric", figure.metric},
                       {"meaning", figure.meaning},
                       {"text", FigureText(figure)},
                       {"value", figure.amount.optional()},
                       {"isPercent", figure.unit == "%"},
                       {"caveat", figure.is_above_100() ? kAbove100Note : ""},
                       {"before", BeforeData(figure, old)}});
}

Json FiguresData(const std::vector<Figure>& figures, const std::vector<Figure>* olds) {
  std::vector<Json> data;
  for (const Figure& figure : figures) {
    if (!IsCollected(figure)) continue;
    data.push_back(FigureData(figure, Twin(olds, [&](const Figure& old) {
                                return old.metric == figure.metric && old.label == figure.label;
                              })));
  }
  return data;
}

Json GroupsData(const Section& section, const Section* before) {
  std::vector<Json> groups;
  for (const FigureGroup& group : section.groups) {
    if (!IsShown(group)) continue;
    const FigureGroup* old =
        Twin(before != nullptr ? &before->groups : nullptr,
             [&](const FigureGroup& each) { return each.title == group.title; });
    groups.push_back(Json::Object(
        {{"title", group.title},
         {"meaning", group.meaning},
         {"isRanked", group.layout == Layout::kRanked},
         {"figures", FiguresData(group.figures, old != nullptr ? &old->figures : nullptr)}}));
  }
  return groups;
}

Json MemoryData(const Section& section, const Section* before) {
  return Json::Each(section.memory_chart, [&](const MemoryLevel& level) {
    const MemoryLevel* old = Twin(before != nullptr ? &before->memory_chart : nullptr,
                                  [&](const MemoryLevel& each) { return each.name == level.name; });
    return Json::Object(
        {{"name", level.name},
         {"isKernel", level.traffic.empty()},
         {"traffic", FiguresData(level.traffic, old != nullptr ? &old->traffic : nullptr)},
         {"state", FiguresData(level.state, old != nullptr ? &old->state : nullptr)}});
  });
}

Json RooflineOf(const Section* section) {
  return section != nullptr && section->roofline ? RooflineData(*section->roofline) : Json();
}

std::string Quantity(double value, const char* unit) {
  return FigureText({{.unit = unit, .amount = {value}}});
}

Json SamplesData(const SampledLanes& samples) {
  if (samples.lanes.empty()) return {};
  const size_t steps = std::min(samples.durations_ns.size(), kMostSampleSteps);
  const auto lane_data = [&](const SampledLane& lane) {
    return Json::Object({{"label", lane.label},
                         {"unit", lane.unit},
                         {"full", lane.unit == "%" ? 100 : PeakOf(lane).value},
                         {"values", Resampled(samples, lane, steps)}});
  };
  return Json::Object(
      {{"ns", samples.duration_ns()}, {"lanes", Json::Each(samples.lanes, lane_data)}});
}

// A roofline is absent in more cases than the section has notes for.
std::vector<std::string> SectionNotes(const ShownSection& section) {
  std::vector<std::string> notes = section.notes;
  if (std::string_view(section.kind->name).ends_with("RooflineChart") && !section.roofline &&
      section.absence.empty()) {
    notes.emplace_back(
        "There is no chart, since the counters show no floating-point or tensor work to draw.");
  }
  return notes;
}

}  // namespace

Json SectionsData(const LaunchDetails& launch, const LaunchDetails* before,
                  const KernelIndex& kernels, bool shows_source) {
  const auto table_data = [&](Table table) {
    for (Column& column : table.columns) {
      if (column.key == "source" && !shows_source) column.title.clear();
    }
    return TableData(table, kernels);
  };
  return Json::Each(launch.sections, [&](const ShownSection& section) {
    const Section* old = Twin(before != nullptr ? &before->sections : nullptr,
                              [&](const ShownSection& each) { return each.kind == section.kind; });
    return Json::Object({{"title", section.kind->title},
                         {"groups", GroupsData(section, old)},
                         {"roofline", RooflineOf(&section)},
                         {"rooflineBefore", RooflineOf(old)},
                         {"memory", MemoryData(section, old)},
                         {"curves", Json::Each(section.curves, CurveData)},
                         {"samples", SamplesData(section.samples)},
                         {"tables", Json::Each(section.tables, table_data)},
                         {"comments", CommentsData(section.comments)},
                         {"notes", SectionNotes(section)},
                         {"absence", section.absence}});
  });
}

Json RooflineData(const Roofline& roofline) {
  const auto level_data = [](const Roofline::Level& level) {
    return Json::Object(
        {{"name", level.name},
         {"bandwidth", level.peak_bandwidth},
         {"bandwidthText", Quantity(level.peak_bandwidth, "byte/s")},
         {"intensity", level.intensity},
         {"intensityText", level.intensity ? Quantity(*level.intensity, "op/byte") : Json()}});
  };
  return Json::Object({{"operation", roofline.operation},
                       {"achieved", roofline.achieved},
                       {"achievedText", Quantity(roofline.achieved, "op/s")},
                       {"peak", roofline.peak},
                       {"peakText", Quantity(roofline.peak, "op/s")},
                       {"levels", Json::Each(roofline.levels, level_data)}});
}

Json CurveData(const OccupancyCurve& curve) {
  const auto point_data = [](const CurvePoint& point) {
    return std::vector<double>{static_cast<double>(point.value), point.percent};
  };
  // The last point of each level stretch says all.
  std::vector<CurvePoint> corners;
  for (const CurvePoint& point : curve.points) {
    if (!corners.empty() && corners.back().percent == point.percent) corners.pop_back();
    corners.push_back(point);
  }
  constexpr std::array kAxes = {"Threads in a block", "Registers of a thread",
                                "Shared memory of a block, in bytes"};
  return Json::Object({{"title", CurveTitle(curve)},
                       {"axis", kAxes[static_cast<size_t>(curve.resource)]},
                       {"corners", Json::Each(corners, point_data)},
                       {"current", point_data(curve.current)},
                       {"advice", CurveAdvice(curve)}});
}

}  // namespace klt::viewer::report
