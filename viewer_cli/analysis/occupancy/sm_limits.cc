#include "viewer_cli/analysis/occupancy/sm_limits.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>

#include "viewer_cli/analysis/metrics/device_attributes.h"

namespace klt::viewer {
namespace {

constexpr uint32_t kKibibyte = 1024;
constexpr uint32_t kRegisterFile = 65'536;
constexpr int64_t kLargestCredibleLimit = 1 << 24;

constexpr SmLimits Generation(int major, int minor, uint32_t threads, uint32_t shared_kibibytes) {
  const uint32_t shared = shared_kibibytes * kKibibyte;
  const uint32_t reserved = major >= 8 ? kKibibyte : 0;
  return {.major = major,
          .minor = minor,
          .threads = threads,
          .registers = kRegisterFile,
          .registers_per_block = kRegisterFile,
          .shared_bytes = shared,
          .shared_bytes_per_block = major >= 7 ? shared - reserved : 48 * kKibibyte,
          .driver_shared_bytes = reserved};
}

constexpr std::array kGenerations = {
    Generation(6, 0, 2048, 64),   Generation(6, 1, 2048, 96),   Generation(7, 0, 2048, 96),
    Generation(7, 2, 2048, 96),   Generation(7, 5, 1024, 64),   Generation(8, 0, 2048, 164),
    Generation(8, 6, 1536, 100),  Generation(8, 7, 1536, 164),  Generation(8, 9, 1536, 100),
    Generation(9, 0, 2048, 228),  Generation(10, 0, 2048, 228), Generation(10, 3, 2048, 228),
    Generation(11, 0, 1536, 228), Generation(12, 0, 1536, 100), Generation(12, 1, 1536, 100)};

std::string KnownCapabilities() {
  return absl::StrJoin(kGenerations, ", ", [](std::string* out, const SmLimits& limits) {
    absl::StrAppend(out, limits.major, ".", limits.minor);
  });
}

}  // namespace

absl::StatusOr<SmLimits> SmLimitsOf(const DeviceInfo& device) {
  const auto credible = [&](Attribute attribute) {
    const std::optional<int64_t> value = AttributeOf(device, attribute);
    return value && *value >= 0 && *value <= kLargestCredibleLimit ? value : std::nullopt;
  };
  const std::optional<int64_t> major = credible(Attribute::kComputeMajor);
  const std::optional<int64_t> minor = credible(Attribute::kComputeMinor);
  if (!major || !minor) {
    return absl::NotFoundError("the trace does not say which GPU it ran on. Name it with --cc.");
  }
  SmLimits limits{.major = static_cast<int>(*major), .minor = static_cast<int>(*minor)};
  for (const SmLimits& known : kGenerations) {
    if (known.major == major && known.minor == minor) limits = known;
  }
  const auto read = [&](Attribute attribute, uint32_t& limit) {
    limit = static_cast<uint32_t>(credible(attribute).value_or(limit));
  };
  read(Attribute::kMaxThreadsPerSm, limits.threads);
  read(Attribute::kRegistersPerSm, limits.registers);
  read(Attribute::kRegistersPerBlock, limits.registers_per_block);
  read(Attribute::kSharedBytesPerSm, limits.shared_bytes);
  read(Attribute::kOptInSharedBytesPerBlock, limits.shared_bytes_per_block);
  read(Attribute::kReservedSharedBytesPerBlock, limits.driver_shared_bytes);
  if (limits.threads < kWarpSize ||
      std::min({limits.registers, limits.registers_per_block, limits.shared_bytes,
                limits.shared_bytes_per_block}) == 0) {
    return absl::NotFoundError(absl::StrCat("the limits of compute capability ", *major, ".",
                                            *minor, " are not known. --cc takes ",
                                            KnownCapabilities(), "."));
  }
  return limits;
}

absl::StatusOr<DeviceInfo> DeviceOfCapability(const std::string& text) {
  absl::string_view digits = absl::StripPrefix(text, "sm_");
  // nvcc's suffixes for the features of one chip or one family.
  digits = absl::StripSuffix(absl::StripSuffix(digits, "a"), "f");
  for (const SmLimits& known : kGenerations) {
    const std::string dotted = absl::StrCat(known.major, ".", known.minor);
    if (digits != dotted && digits != absl::StrCat(known.major, known.minor)) continue;
    DeviceInfo device{.name = "compute capability " + dotted};
    SetAttribute(device, Attribute::kComputeMajor, known.major);
    SetAttribute(device, Attribute::kComputeMinor, known.minor);
    return device;
  }
  return absl::InvalidArgumentError("--cc: '" + text +
                                    "' is not a known compute capability. They are " +
                                    KnownCapabilities() + ".");
}

}  // namespace klt::viewer
