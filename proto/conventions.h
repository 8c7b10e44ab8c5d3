// Names with which the agent and the Python package tell the viewer something, in ordinary frames
// and ranges.
#pragma once

#include <string_view>

namespace klt {

// The file of a frame that stands for the configuration of a Triton kernel. Its function is that
// configuration, such as "BLOCK=128, num_warps=4".
inline constexpr std::string_view kTritonFrameFile = "<triton>";

// The ranges of kernelight.bench and kernelight.compare. python/kernelight/_bench.py has them
// too.
namespace bench_names {
inline constexpr std::string_view kDomain = "Kernelight";
inline constexpr std::string_view kSetUp = "bench set-up";  // It is neither timed nor counted.
inline constexpr std::string_view kFirst = "bench first";
inline constexpr std::string_view kSecond = "bench second";
}  // namespace bench_names

}  // namespace klt
