// How fast a GPU can multiply dense matrices, by NVIDIA's figures for each model.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "proto/events.h"
#include "viewer_cli/model/kernel_kinds.h"

namespace klt::viewer {

std::string_view PrecisionName(Precision precision);

// From a library kernel's name, and PyTorch's names for the types of the inputs if they are known.
std::optional<Precision> PrecisionOf(std::string_view kernel, std::string_view input_types);

// Operations a second at the GPU's highest clock. Nothing for a GPU whose rate is not known.
std::optional<double> PeakFlops(const DeviceInfo& device, Precision precision);

}  // namespace klt::viewer
