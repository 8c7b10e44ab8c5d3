// What the name of a library's kernel says about it. Names may be mangled or not.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

enum class KernelKind : uint8_t {
  kOther,
  kPointwise,
  kReduction,
  kFill,
  kCopy,  // Also a transpose or a concatenation.
  kCast,
  kSoftmax,
  kLayoutChange,  // cuDNN's, between NCHW and NHWC.
  kPadding,       // cuDNN's, of channels.
  kProduct,
  kConvolution,
  kMultiTensor,
  kLookup,  // Of rows, as in an embedding.
};

enum class Precision : uint8_t { kFp64, kFp32, kTf32, kFp16, kBf16, kFp8, kInt8 };

struct KernelFacts {
  KernelKind kind = KernelKind::kOther;
  std::optional<Precision> precision{};  // Of a product.
  // Of a product that loads fewer than 16 bytes at a time: how many elements. Otherwise 0.
  uint8_t narrow_alignment = 0;
  bool is_of_library = false;  // The user cannot edit it.

  bool is_product() const {
    return kind == KernelKind::kProduct || kind == KernelKind::kConvolution;
  }
  bool is_half() const { return precision == Precision::kFp16 || precision == Precision::kBf16; }
  bool only_moves() const { return kind == KernelKind::kCopy || kind == KernelKind::kCast; }
  // It is bound by memory, and a compiler could fuse it with its like.
  bool is_fusible() const { return kind >= KernelKind::kPointwise && kind <= KernelKind::kCast; }
};

KernelFacts FactsOfKernel(std::string_view name);
// Each name is read once, since it can come in thousands of shapes.
std::vector<KernelFacts> FactsByKernel(const Trace& trace);

// For a kernel that is known to multiply matrices, whoever wrote it.
std::optional<Precision> PrecisionOfProduct(std::string_view name);

bool IsPyTorchKernel(std::string_view name);
bool IsXlaKernel(std::string_view name);

}  // namespace klt::viewer
