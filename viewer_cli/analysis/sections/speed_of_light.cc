#include "viewer_cli/analysis/sections/section.h"

namespace klt::viewer {

FigureGroup ComputeBreakdown(const LaunchValues& values) {
  return Ranked(
      values, "Compute, by part",
      "Compute throughput is the highest of these, each against its own peak. Only relieving the "
      "first raises the limit.",
      {{"Issue slots", "sm__issue_active@elapsed"},
       {"Instructions executed", "sm__inst_executed@elapsed"},
       {"FMA pipe", "sm__pipe_fma_cycles_active@elapsed"},
       {"FMA pipe, heavy half", "sm__pipe_fmaheavy_cycles_active@elapsed"},
       {"Integer and logic pipe", "sm__pipe_alu_cycles_active@elapsed"},
       {"FP64 pipe", "sm__pipe_fp64_cycles_active@elapsed"},
       {"Tensor pipe", "sm__pipe_tensor_cycles_active@elapsed"},
       {"Tensor pipe, FP64", "sm__pipe_tensor_op_dmma_cycles_active@elapsed"},
       {"Tensor pipe, other types",
        "sm__pipe_tensor_type_hmma_hgmma_qgmma_imma_igmma_bmma_bgmma_cycles_active@elapsed"},
       {"Tensor and FP64 dispatch", "sm__pipe_shared_cycles_active@elapsed"},
       {"Bulk copy pipe (TMA)", "sm__pipe_tma_cycles_active@elapsed"},
       {"Load and store pipe", "sm__inst_executed_pipe_lsu@elapsed"},
       {"Special function pipe", "sm__inst_executed_pipe_xu@elapsed"},
       {"Texture pipe", "sm__inst_executed_pipe_tex@elapsed"},
       {"Uniform pipe", "sm__inst_executed_pipe_uniform@elapsed"},
       {"Address divergence pipe", "sm__inst_executed_pipe_adu@elapsed"},
       {"Branch pipe", "sm__inst_executed_pipe_cbu_pred_on_any@elapsed"},
       {"Interpolation pipe", "sm__inst_executed_pipe_ipa@elapsed"},
       {"Memory queue issue", "sm__mio_inst_issued@elapsed"},
       {"Memory queue reads", "sm__mio_pq_read_cycles_active@elapsed"},
       {"Memory queue writes", "sm__mio_pq_write_cycles_active@elapsed"},
       {"Results to registers", "sm__mio2rf_writeback_active@elapsed"},
       {"Indexed constant cache", "idc__request_cycles_active@elapsed"},
       {"Internal, instructions", "sm__instruction_throughput_internal_activity@elapsed"},
       {"Internal, memory", "sm__memory_throughput_internal_activity@elapsed"}});
}

FigureGroup MemoryBreakdown(const LaunchValues& values) {
  return Ranked(
      values, "Memory, by part",
      "Memory throughput is the highest of these, each against its own peak. L1 includes shared "
      "memory. A high L1 or L2 part is not helped by faster DRAM.",
      {{"L1 data path", "l1tex__data_pipe_lsu_wavefronts@elapsed"},
       {"L1 requests", "l1tex__lsuin_requests@elapsed"},
       {"L1 results", "l1tex__lsu_writeback_active@elapsed"},
       {"L1 bank reads", "l1tex__data_bank_reads@elapsed"},
       {"L1 bank writes", "l1tex__data_bank_writes@elapsed"},
       {"L1 requests to L2", "l1tex__m_l1tex2xbar_req_cycles_active@elapsed"},
       {"L1 fills from L2", "l1tex__m_xbar2l1tex_read_sectors@elapsed"},
       {"L1 reads from other SMs", "l1tex__m_xbar2l1tex_read_sectors_mem_dshared@elapsed"},
       {"L1 bulk copy requests", "l1tex__tmain_requests@elapsed"},
       {"L1 texture data path", "l1tex__data_pipe_tex_wavefronts@elapsed"},
       {"L1 texture filtering", "l1tex__f_wavefronts@elapsed"},
       {"L1 texture requests", "l1tex__texin_sm2tex_req_cycles_active@elapsed"},
       {"L1 texture results", "l1tex__tex_writeback_active@elapsed"},
       {"L2 tag lookups", "lts__t_tag_requests@elapsed"},
       {"L2 sector lookups", "lts__t_sectors@elapsed"},
       {"L2 data banks", "lts__d_sectors@elapsed"},
       {"L2 input", "lts__xbar2lts_cycles_active@elapsed"},
       {"L2 output", "lts__lts2xbar_cycles_active@elapsed"},
       {"L2 atomics", "lts__d_atomic_input_cycles_active@elapsed"},
       {"L2 decompression", "lts__d_decomp_input_sectors@elapsed"},
       {"L2 fills from DRAM", "lts__d_sectors_fill_device@elapsed"},
       {"L2 fills from the host", "lts__d_sectors_fill_sysmem@elapsed"},
       {"DRAM bus", "dram__cycles_active@elapsed"},
       {"DRAM sectors", "fbpa__dram_sectors@elapsed"},
       {"Internal, accesses", "gpu__compute_memory_access_throughput_internal_activity@elapsed"},
       {"Internal, requests", "gpu__compute_memory_request_throughput_internal_activity@elapsed"}});
}

Section SpeedOfLightSection(const LaunchValues& values) {
  return {.groups = {
              List(values, "",
                   {{"Compute", "sm__throughput@elapsed",
                     "The busiest part of the SMs, against its peak. Above 80% it is the limit."},
                    {"Memory", "gpu__compute_memory_throughput@elapsed",
                     "The busiest part of the path from L1 to DRAM. Above 80% it is the limit. "
                     "With both under 60%, the kernel mostly waits."},
                    {"L1 and shared memory", "l1tex__throughput@elapsed",
                     "L1's busiest part. Above 80%, make fewer or wider accesses, and keep values "
                     "in registers."},
                    {"L1, while active", "l1tex__throughput@active",
                     "The same over the cycles in which L1 had work. Much higher means that SMs "
                     "stood idle."},
                    {"L2", "lts__throughput@elapsed",
                     "L2's busiest part. Above 80%, reuse data within a block."},
                    {"DRAM", "gpu__dram_throughput@elapsed",
                     "Device memory against its peak. About 90% is the most that a kernel gets; "
                     "then only moving fewer bytes helps."},
                    {"Duration", "gpu__time_duration.sum",
                     "Of the replayed launch, which is about 1 µs more than a traced one."},
                    {"Elapsed cycles", "gpc__cycles_elapsed.max",
                     "The duration in SM cycles. Compare runs by this if their clocks differ."},
                    {"Active cycles of an SM", "sm__cycles_active.avg",
                     "Cycles with a warp on the SM. Good when close to the elapsed cycles."},
                    {"SM clock", "gpc__cycles_elapsed.avg.per_second",
                     "As measured. Well under the boost clock means throttling."},
                    {"DRAM clock", "dram__cycles_elapsed.avg.per_second",
                     "As measured. DRAM's peak follows from it."}}),
              ComputeBreakdown(values), MemoryBreakdown(values)}};
}

}  // namespace klt::viewer
