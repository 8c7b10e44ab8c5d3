#include "viewer_cli/analysis/metrics/matrix_peak.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <vector>

#include "viewer_cli/analysis/metrics/device_attributes.h"

namespace klt::viewer {
namespace {

using enum Precision;

// Operations of one SM in a cycle, by Precision; 0 where it has no unit for that, or the rate is
// not confirmed. Cards of one architecture are sold with tensor cores of different speeds, so each
// model is named. The H100's rates are those of its counters, and the others follow from figures
// that NVIDIA publishes.
struct GpuModel {
  std::string_view name;
  std::array<double, 7> rates;
};

constexpr auto kModels = std::to_array<GpuModel>({
    {"V100", {64, 128, 0, 1024, 0, 0, 0}},
    {"T4", {0, 128, 0, 1024, 0, 0, 2048}},
    {"A100", {128, 128, 1024, 2048, 2048, 0, 4096}},
    {"A10", {0, 256, 512, 1024, 1024, 0, 2048}},
    {"H100", {256, 256, 2048, 4096, 4096, 8192, 8192}},
    {"H200", {256, 256, 2048, 4096, 4096, 8192, 8192}},
    {"B200", {0, 0, 0, 8192, 8192, 16384, 0}},
});

// PyTorch's traces name the GPU, but not its clock.
constexpr auto kKilohertzByName = std::to_array<std::pair<std::string_view, int64_t>>({
    {"NVIDIA A100-SXM4-40GB", 1'410'000},
    {"NVIDIA A100-SXM4-80GB", 1'410'000},
    {"NVIDIA H100 80GB HBM3", 1'980'000},
    {"NVIDIA H200", 1'980'000},
});

}  // namespace

std::string_view PrecisionName(Precision precision) {
  constexpr std::array kNames = {"FP64", "FP32", "TF32", "FP16", "BF16", "FP8", "INT8"};
  return kNames[static_cast<size_t>(precision)];
}

std::optional<Precision> PrecisionOf(std::string_view kernel, std::string_view input_types) {
  if (const std::optional<Precision> precision = PrecisionOfProduct(kernel)) return precision;
  for (const auto& [type, precision] :
       {std::pair{"Float8", kFp8}, {"signed char", kInt8}, {"BFloat16", kBf16}, {"Half", kFp16}}) {
    if (input_types.find(type) != std::string_view::npos) return precision;
  }
  return input_types.starts_with("double") ? std::optional(kFp64) : std::nullopt;
}

std::optional<double> PeakFlops(const DeviceInfo& device, Precision precision) {
  const std::vector<std::string> words = absl::StrSplit(device.name, absl::ByAnyChar(" -"));
  const auto* model = std::ranges::find_first_of(kModels, words, {}, &GpuModel::name);
  if (model == kModels.end()) return std::nullopt;
  std::optional<int64_t> kilohertz = AttributeOf(device, Attribute::kSmKilohertz);
  for (const auto& [name, known] : kKilohertzByName) {
    if (!kilohertz && device.name == name) kilohertz = known;
  }
  const double peak = model->rates[static_cast<size_t>(precision)] * 1e3 *
                      static_cast<double>(kilohertz.value_or(0)) *
                      static_cast<double>(AttributeOf(device, Attribute::kSmCount).value_or(0));
  return peak > 0 ? std::optional(peak) : std::nullopt;
}

}  // namespace klt::viewer
