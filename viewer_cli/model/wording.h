// Quantities and kinds in words, for notes, labels and terminal cells.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

std::string DurationText(double ns);   // "415 µs", to three digits.
std::string BytesText(double bytes);   // "4.19 MB", in powers of 1,000.
std::string NumberText(double value);  // "67,108,864" or "0.125".
std::string CountOf(uint64_t count, std::string_view one, std::string_view many);

std::string DimensionsText(const Dim3& dimensions);  // "64x64", without trailing ones.
std::string_view MemoryName(MemoryKind kind);
std::string_view StyleName(RangeStyle style);  // As Nsight Systems spells it.
std::string_view TimingName(Timing timing);
std::string OperationName(TransferKind kind);  // "[CUDA memcpy Host-to-Device]", as there.
std::string_view ShortOperationName(TransferKind kind);  // "HtoD".
std::string SizeText(const Transfer& transfer);  // "262 kB", and " in 8 copies" for a batch.
std::string StreamLabel(const Stream& stream);   // "stream 7", and " (upload)" if it has a name.

// "name", or "domain:name" outside the default domain.
std::string RangeName(const Trace& trace, const Range& range);
// The same for people, who read PyTorch's operators without their suffixes and domain.
std::string TerminalRangeName(std::string_view domain, std::string_view name);

}  // namespace klt::viewer
