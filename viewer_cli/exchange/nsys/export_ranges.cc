// Nsight Systems' table NVTX_EVENTS.
#include <bit>
#include <map>
#include <set>

#include "proto/slice_kinds.h"
#include "viewer_cli/exchange/nsys/export_context.h"
#include "viewer_cli/exchange/nsys/nsys_schema.h"
#include "viewer_cli/model/arguments.h"

namespace klt::viewer {
namespace {

using Value = SqliteWriter::Value;

// A range's arguments by the columns that they go into.
struct Attributes {
  std::optional<uint64_t> category{};
  std::string_view category_name{};
  std::optional<uint64_t> color{};
  std::optional<uint64_t> unsigned_payload{};
  std::optional<int64_t> signed_payload{};
  std::optional<double> real_payload{};
  std::optional<std::string> json{};
};

Attributes AttributesOf(std::span<const Argument> arguments) {
  Attributes attributes;
  std::vector<Argument> payloads;
  for (const Argument& each : arguments) {
    if (each.type == ArgumentType::kCategory) {
      attributes.category = each.bits;
      attributes.category_name = each.text;
    } else if (each.type == ArgumentType::kColor) {
      attributes.color = each.bits;
    } else {
      payloads.push_back(each);
    }
  }
  if (payloads.empty()) return attributes;
  const Argument& first = payloads.front();
  const bool is_plain = payloads.size() == 1 && first.name == slice::kPayload;
  if (is_plain && first.type == ArgumentType::kUnsigned) {
    attributes.unsigned_payload = first.bits;
  } else if (is_plain && first.type == ArgumentType::kSigned) {
    attributes.signed_payload = static_cast<int64_t>(first.bits);
  } else if (is_plain && first.type == ArgumentType::kReal) {
    attributes.real_payload = std::bit_cast<double>(first.bits);
  } else {
    attributes.json = ArgumentsJson(payloads);
  }
  return attributes;
}

}  // namespace

void ExportRanges(ExportContext& context) {
  const Trace& trace = context.trace();
  SqliteWriter::Table& table = context.file().AddTable(
      "NVTX_EVENTS",
      "start, end, eventType, rangeId, category, color, text TEXT, globalTid, endGlobalTid, "
      "textId, domainId, uint64Value, int64Value, doubleValue REAL, uint32Value, int32Value, "
      "floatValue REAL, jsonTextId, jsonText TEXT, binaryData TEXT");
  table.Create();
  SqliteWriter::Table& cut_ranges =
      context.file().AddTable("KERNELIGHT_CUT_RANGES", "globalTid, start, end");
  std::map<std::pair<uint32_t, uint32_t>, int64_t> domains;
  std::set<std::tuple<uint32_t, uint32_t, std::optional<uint64_t>>> named_categories;
  int64_t range_id = 0;
  for (const Range& range : trace.ranges) {
    const uint32_t process = trace.threads[range.thread].process;
    const auto [start_ns, end_ns] = context.axis().Time(range);
    const int64_t thread = context.GlobalTid(range.thread);
    int64_t& domain = domains[{process, range.domain}];
    if (range.domain != 0 && domain == 0) {
      domain = static_cast<int64_t>(domains.size());
      table.Insert({start_ns, nullptr, nsys::kDomainCreate, nullptr, nullptr, nullptr,
                    trace.texts[range.domain], thread, nullptr, nullptr, domain});
    }
    const Attributes given = AttributesOf(trace.ArgumentsOf(range.arguments));
    if (!given.category_name.empty() &&
        named_categories.emplace(process, range.domain, given.category).second) {
      table.Insert({start_ns, nullptr, nsys::kCategory, nullptr, given.category, nullptr,
                    given.category_name, thread, nullptr, nullptr, domain});
    }
    const bool is_mark = range.style == RangeStyle::kMark;
    const bool is_start_end = range.style == RangeStyle::kStartEnd;
    if (range.is_cut) cut_ranges.Insert({thread, start_ns, end_ns});
    table.Insert({start_ns, is_mark ? Value(nullptr) : end_ns,
                  is_mark        ? nsys::kMark
                  : is_start_end ? nsys::kStartEnd
                                 : nsys::kPushPop,
                  is_start_end ? Value(++range_id) : nullptr, given.category, given.color,
                  trace.texts[range.name], thread, nullptr, nullptr, domain, given.unsigned_payload,
                  given.signed_payload, given.real_payload, nullptr, nullptr, nullptr, nullptr,
                  given.json});
  }
}

}  // namespace klt::viewer
