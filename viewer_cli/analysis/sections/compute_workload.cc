#include "viewer_cli/analysis/sections/section.h"

namespace klt::viewer {

Section ComputeWorkloadSection(const LaunchValues& values) {
  return {
      .groups = {
          List(values, "",
               {{"IPC while active", "sm__inst_executed.avg.per_cycle_active",
                 "Warp instructions that an SM executes in a cycle with work. The most is 4; above "
                 "3 is good, but tensor and memory-bound kernels need far fewer."},
                {"IPC over the launch", "sm__inst_executed.avg.per_cycle_elapsed",
                 "The same with idle cycles. Good when close to the one above."},
                {"Issued IPC", "sm__inst_issued.avg.per_cycle_active",
                 "With instructions that had to be issued again. Good when equal to the executed "
                 "IPC."},
                {"Issue slots busy", "sm__inst_issued@active",
                 "Issued IPC against its peak. Above 80%, only fewer instructions help."},
                {"SM busy", "sm__instruction_throughput@elapsed",
                 "The busiest of the issue slots and the arithmetic pipes. Above 80% it is the "
                 "limit."}}),
          Ranked(values, "Pipes, while the SM is active",
                 "Each pipe against its own peak. One above 80% is the limit: move work to "
                 "another, or do less.",
                 {{"FMA", "sm__pipe_fma_cycles_active@active",
                   "FP32 arithmetic, and integer multiplies."},
                  {"Integer and logic", "sm__pipe_alu_cycles_active@active",
                   "Most integer, bit and compare instructions, often for addresses."},
                  {"FP16 on FMA", "sm__inst_executed_pipe_fma_type_fp16@active",
                   "Half-precision arithmetic that the FMA pipe does."},
                  {"FP64", "sm__pipe_fp64_cycles_active@active",
                   "Double precision. In FP32 code, look for literals without the f."},
                  {"Tensor", "sm__pipe_tensor_cycles_active@active",
                   "Matrix instructions. A tuned large GEMM reaches 90%."},
                  {"Bulk copy (TMA)", "sm__pipe_tma_cycles_active@active",
                   "Asynchronous copies of tiles."},
                  {"Load and store", "sm__inst_executed_pipe_lsu@active",
                   "Global, local and shared accesses. Wider ones need fewer instructions."},
                  {"Special function", "sm__inst_executed_pipe_xu@active",
                   "Roots, exponentials, sines and conversions of type."},
                  {"Texture", "sm__inst_executed_pipe_tex@active", "Texture and surface accesses."},
                  {"Uniform", "sm__inst_executed_pipe_uniform@active",
                   "Arithmetic done once for a whole warp."},
                  {"Address divergence", "sm__inst_executed_pipe_adu@active",
                   "Indexed constant loads, indirect jumps and block barriers."},
                  {"Branch", "sm__inst_executed_pipe_cbu@active",
                   "Divergence and reconvergence of warps."}})}};
}

}  // namespace klt::viewer
