#include "viewer_cli/analysis/diagnosis/kernels/triton_advice.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>

namespace klt::viewer::diagnosis {
namespace {

constexpr auto kAdvice = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"atomic_contention",
     "Reduce within the program first, with tl.sum or tl.max, so that it makes one atomic call for "
     "each address. Give each program a larger block, or store partial results and add them in a "
     "second kernel."},
    {"local_memory",
     "The block's tensors do not fit in the registers, and spill. Make the block sizes smaller, or "
     "raise num_warps so that more threads share them. Loop over a long row in pieces, and drop "
     "maxnreg if you have set it."},
    {"uncoalesced_access",
     "Let tl.arange run along the dimension whose stride is 1, with a block of at least 128 bytes "
     "there. To work on columns, load a two-dimensional block and reduce it along axis 0. Or make "
     "the tensor contiguous in the order in which it is read."},
    {"bank_conflicts",
     "Triton passes blocks through shared memory for tl.dot, tl.trans and reductions. Try other "
     "block sizes and another num_warps, and load a block in the layout in which it is used "
     "instead of transposing it."},
    {"fp64",
     "Some value is a tl.float64. Check the types of the tensors and of the scalars that you pass, "
     "and convert with .to(tl.float32) right after the load."},
    {"tail_effect",
     "Choose block sizes that give many more programs, or a number that fills whole waves. If some "
     "programs loop for longer than others, split those. Or launch one program for each SM, and "
     "let "
     "it loop over the tiles."},
    {"barrier_stalls",
     "Each reduction across warps and each change of layout takes a barrier. Accumulate in a whole "
     "block inside the loop, and call tl.sum or tl.max once after it. Or lower num_warps."},
    {"divergence",
     "Most lanes are masked off or idle. Fit the block sizes to the data, and lower num_warps "
     "until "
     "each thread has at least one element of the block."},
    {"low_reuse",
     "Give each program a larger tile of the result, so that a loaded block serves more of it. "
     "Write a matrix product with tl.dot, and move loads that do not change out of the loop."},
    {"memory_latency",
     "Load more at once: raise the block size or num_warps, or pipeline the loop with "
     "tl.range(..., num_stages=3). Triton uses wide loads only where sizes and strides are "
     "multiples of 16, or where tl.multiple_of says so."},
    {"dependency_stalls",
     "Give each thread several elements to work on: raise the block size, or lower num_warps. "
     "Accumulate in a whole block, and reduce it once after the loop."},
});

std::string OccupancyAdvice(const KernelCase& k) {
  const auto is_limited_by = [&](Limiter limiter) {
    return k.occupancy && std::ranges::count(k.occupancy->limiters, limiter) > 0;
  };
  if (is_limited_by(Limiter::kSharedMemory)) {
    return "Lower num_stages or the block sizes, which set a program's shared memory. Or raise "
           "num_warps, so that more warps share it.";
  }
  if (is_limited_by(Limiter::kRegisters)) {
    return "Make the block sizes smaller or raise num_warps, so that each thread holds fewer "
           "values.";
  }
  return "Raise num_warps to 4 or 8, and the block size with it.";
}

}  // namespace

std::string TritonAdvice(std::string_view rule, const KernelCase& k) {
  if (rule == "low_occupancy") return OccupancyAdvice(k);
  if (rule == "small_grid") {
    return absl::StrCat(
        "Launch at least ", RoundText(k.sms),
        " programs, and better several times as many: make the block sizes smaller, "
        "or split the loop over a further axis of the grid and add the parts up.");
  }
  const auto* found = std::ranges::find(kAdvice, rule, [](const auto& each) { return each.first; });
  return found != kAdvice.end() ? std::string(found->second) : "";
}

}  // namespace klt::viewer::diagnosis
