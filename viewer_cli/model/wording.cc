#include "viewer_cli/model/wording.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <array>
#include <cmath>
#include <span>

#include "viewer_cli/model/transfer_size.h"
#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer {
namespace {

struct OperationNames {
  std::string_view full;
  std::string_view brief;
};

// By TransferKind.
constexpr auto kCopyNames = std::to_array<OperationNames>({{"Unknown", "copy"},
                                                           {"Host-to-Device", "HtoD"},
                                                           {"Device-to-Host", "DtoH"},
                                                           {"Host-to-Array", "HtoA"},
                                                           {"Array-to-Host", "AtoH"},
                                                           {"Array-to-Array", "AtoA"},
                                                           {"Array-to-Device", "AtoD"},
                                                           {"Device-to-Array", "DtoA"},
                                                           {"Device-to-Device", "DtoD"},
                                                           {"Host-to-Host", "HtoH"},
                                                           {"Peer-to-Peer", "PtoP"}});

std::string Scaled(double value, std::span<const char* const> units) {
  size_t unit = 0;
  for (; std::abs(value) >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
  const double size = std::abs(value);
  const int decimals = unit == 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return absl::StrFormat("%.*f %s", decimals, value, units[unit]);
}

}  // namespace

std::string DurationText(double ns) {
  static constexpr std::array kUnits = {"ns", "µs", "ms", "s"};
  return Scaled(ns, kUnits);
}

std::string BytesText(double bytes) {
  static constexpr std::array kUnits = {"B", "kB", "MB", "GB", "TB"};
  return Scaled(bytes, kUnits);
}

std::string NumberText(double value) {
  if (std::abs(value) < 999.5) {
    return value == std::floor(value) ? absl::StrFormat("%.0f", value)
                                      : absl::StrFormat("%.3g", value);
  }
  std::string digits = absl::StrFormat("%.0f", value);
  const size_t first = value < 0 ? 1 : 0;
  for (size_t end = digits.size(); end > first + 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string CountOf(uint64_t count, std::string_view one, std::string_view many) {
  return NumberText(static_cast<double>(count)) + " " + std::string(count == 1 ? one : many);
}

std::string DimensionsText(const Dim3& dimensions) {
  const auto [x, y, z] = dimensions;
  if (x == 0) return "";
  if (z != 1) return absl::StrCat(x, "x", y, "x", z);
  return y != 1 ? absl::StrCat(x, "x", y) : absl::StrCat(x);
}

std::string_view MemoryName(MemoryKind kind) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"unknown", "pageable", "pinned", "device", "array",
                                       "managed", "device static", "managed static"});
  return kNames[static_cast<size_t>(kind)];
}

std::string_view StyleName(RangeStyle style) {
  constexpr auto kNames = std::to_array<std::string_view>({"PushPop", "StartEnd", "Mark"});
  return kNames[static_cast<size_t>(style)];
}

std::string_view TimingName(Timing timing) {
  constexpr auto kNames = std::to_array<std::string_view>({"traced", "replayed", "untimed"});
  return kNames[static_cast<size_t>(timing)];
}

std::string OperationName(TransferKind kind) {
  if (kind == TransferKind::kMemset) return "[CUDA memset]";
  return "[CUDA memcpy " + std::string(kCopyNames[static_cast<size_t>(kind)].full) + "]";
}

std::string_view ShortOperationName(TransferKind kind) {
  return kind == TransferKind::kMemset ? "memset" : kCopyNames[static_cast<size_t>(kind)].brief;
}

std::string SizeText(const Transfer& transfer) {
  std::string size =
      HasSize(transfer) ? BytesText(static_cast<double>(transfer.bytes)) : "size unknown";
  if (transfer.copy_count <= 1) return size;
  return size + " in " + CountOf(transfer.copy_count, "copy", "copies");
}

std::string StreamLabel(const Stream& stream) {
  constexpr size_t kLongestName = 32;
  std::string name = stream.name.substr(0, kLongestName);
  if (name.size() < stream.name.size()) {
    // Not in the middle of a character.
    while (!name.empty() && (stream.name[name.size()] & 0xC0) == 0x80) name.pop_back();
    name += "…";
  }
  return absl::StrCat("stream ", stream.key.id, name.empty() ? "" : " (" + name + ")");
}

std::string RangeName(const Trace& trace, const Range& range) {
  const std::string& name = trace.texts[range.name];
  return range.domain == 0 ? name : trace.texts[range.domain] + ":" + name;
}

std::string TerminalRangeName(std::string_view domain, std::string_view name) {
  name = WithoutCallSuffix(name);
  if (name.starts_with(kAutogradPrefix)) {
    return "autograd: " + std::string(name.substr(kAutogradPrefix.size()));
  }
  const std::string plain(name);
  return domain.empty() || IsOperator(name) ? plain : std::string(domain) + ":" + plain;
}

}  // namespace klt::viewer
