#include "viewer_cli/analysis/sections/section.h"

namespace klt::viewer {
namespace {

FigureGroup Accesses(const LaunchValues& values, const char* title, const std::string& instructions,
                     const std::string& kind) {
  const std::string path = "_pipe_lsu_mem_" + kind;
  return List(values, title,
              {{"Instructions", "sass__inst_executed_" + instructions,
                "Counted for each warp. Fewer and wider is better. Local accesses are spilled "
                "registers or indexed arrays, and none is best."},
               {"Requests", "l1tex__t_requests" + path + ".sum",
                "What L1 was asked: about one for each instruction."},
               {"Sectors", "l1tex__t_sectors" + path + ".sum",
                "The 32-byte pieces that the requests touched. Fewer is better."},
               {"Sectors per request", "l1tex__average_t_sectors_per_request" + path + ".ratio",
                "A coalesced warp needs 4 for 4-byte values and 16 for 16-byte ones. 32 means that "
                "each thread has a sector to itself."},
               {"L1 hit rate", "l1tex__t_sector" + path + "_hit_rate.pct",
                "Sectors found in L1. Data that is used once has none, which is fine."}});
}

FigureGroup Shared(const LaunchValues& values, const char* title, const std::string& instructions,
                   const std::string& operation) {
  return List(
      values, title,
      {{"Instructions", instructions, "Counted for each warp. Fewer and wider is better."},
       {"Wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_" + operation + ".sum",
        "Turns through the banks, a cycle each. One for each 128 bytes of a warp is the least."},
       {"Bank conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_" + operation + ".sum",
        "Extra turns. A few percent of the wavefronts come from other traffic; beyond that, pad or "
        "swizzle the array."}});
}

std::vector<MemoryLevel> Chart(const LaunchValues& v) {
  const char* instructions = "Instructions, counted for each warp. Fewer and wider is better.";
  const char* busy = "Its busiest part, against that part's peak. Above 80% it is the limit.";
  const char* hits = "Sectors found here, which need not come from the next level.";
  return {{"Shared memory",
           FiguresOf(v, {{"loads", "sass__inst_executed_shared_loads", instructions},
                         {"stores", "sass__inst_executed_shared_stores", instructions}}),
           {}},
          {"Kernel",
           {},
           FiguresOf(v, {{"instructions", "smsp__inst_executed.sum",
                          "Of all kinds, counted for each warp."}})},
          {"L1",
           FiguresOf(v, {{"global loads", "sass__inst_executed_global_loads", instructions},
                         {"global stores", "sass__inst_executed_global_stores", instructions}}),
           FiguresOf(v, {{"busy", "l1tex__throughput@elapsed", busy},
                         {"hits", "l1tex__t_sector_hit_rate.pct", hits}})},
          {"L2",
           FiguresOf(v, {{"read", "l1tex__m_xbar2l1tex_read_bytes.sum", "From L2, by all L1s."},
                         {"written", "l1tex__m_l1tex2xbar_write_bytes.sum", "To L2, by all L1s."}}),
           FiguresOf(v, {{"busy", "lts__throughput@elapsed", busy},
                         {"hits", "lts__t_sector_hit_rate.pct", hits}})},
          {"DRAM",
           FiguresOf(v, {{"read", "dram__bytes_read.sum",
                          "Good when no more than the size of the input."},
                         {"written", "dram__bytes_write.sum",
                          "Good when no more than the size of the output."}}),
           FiguresOf(v, {{"busy", "gpu__dram_throughput@elapsed", busy}})}};
}

}  // namespace

Section MemoryWorkloadSection(const LaunchValues& values) {
  return {
      .groups =
          {List(values, "",
                {{"Busiest access path", "gpu__compute_memory_access_throughput@elapsed",
                  "Work inside the caches and DRAM. Above 80% it is the limit."},
                 {"Busiest link", "gpu__compute_memory_request_throughput@elapsed",
                  "Traffic between SMs, caches and DRAM. Above 80% it is the limit."},
                 {"Memory pipes of the SM", "sm__memory_throughput@elapsed",
                  "Issuing memory instructions. Above 80%, use fewer and wider ones."},
                 {"L1 hit rate", "l1tex__t_sector_hit_rate.pct",
                  "Sectors found in L1. Higher is better where data is reused."},
                 {"L2 hit rate", "lts__t_sector_hit_rate.pct",
                  "Sectors found in L2. Near 100% when the data fits and caches are warm."},
                 {"L2 hit rate of reads", "lts__t_sector_op_read_hit_rate.pct",
                  "Each miss waits for DRAM, or for the other half of a split L2. Higher is "
                  "better."},
                 {"L2 hit rate of writes", "lts__t_sector_op_write_hit_rate.pct",
                  "Usually near 100%: a write need not wait for DRAM."},
                 {"Read from L2", "l1tex__m_xbar2l1tex_read_bytes.sum",
                  "By all L1s. Far more than the kernel's input means that blocks fetch the same "
                  "data again."},
                 {"Written to L2", "l1tex__m_l1tex2xbar_write_bytes.sum",
                  "By all L1s. Good when close to the size of the output."},
                 {"Read from DRAM", "dram__bytes_read.sum",
                  "Good when no more than the size of the input."},
                 {"Written to DRAM", "dram__bytes_write.sum",
                  "Good when no more than the size of the output. Replay can add some megabytes."},
                 {"DRAM bandwidth", "dram__bytes.sum.per_second",
                  "Reads and writes. A kernel that streams data should come near the GPU's peak."},
                 {"Bytes used per sector read",
                  "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.ratio",
                  "Of the 32 that a global load fetches. Fewer means strided or scattered reads, "
                  "or threads that read the same value."},
                 {"Bytes used per sector written",
                  "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.ratio",
                  "32 is best. Fewer means strided or scattered writes."}}),
           Accesses(values, "Global loads", "global_loads", "global_op_ld"),
           Accesses(values, "Global stores", "global_stores", "global_op_st"),
           Accesses(values, "Local loads", "local_loads", "local_op_ld"),
           Accesses(values, "Local stores", "local_stores", "local_op_st"),
           Shared(values, "Shared loads", "sass__inst_executed_shared_loads", "ld"),
           Shared(values, "Shared stores", "sass__inst_executed_shared_stores", "st"),
           Shared(values, "Shared atomics", "smsp__inst_executed_op_shared_atom.sum", "atom"),
           List(values, "Global atomics",
                {{"Requests with a result", "l1tex__t_requests_pipe_lsu_mem_global_op_atom.sum"},
                 {"Their sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_atom.sum"},
                 {"Requests without a result", "l1tex__t_requests_pipe_lsu_mem_global_op_red.sum"},
                 {"Their sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_red.sum"}},
                "L2 does these in turn for each address. Fewer is better: combine within a block "
                "first."),
           List(values, "Tile copies",
                {{"Global to shared", "smsp__inst_executed_op_ldgsts.sum",
                  "Asynchronous copies (cp.async), which spare registers."},
                 {"Shared to matrix registers", "smsp__inst_executed_op_ldsm.sum",
                  "Loads of tensor operands (ldmatrix), which replace several plain loads."}}),
           List(values, "L2 compression",
                {{"Sectors compressed", "lrc__average_ilc_input_sector_success_rate.pct"},
                 {"Compression achieved",
                  "lrc__average_ilc_output_sector_compression_achieved_rate.pct"}},
                "Only memory that was allocated as compressible is compressed. Higher saves "
                "bandwidth.")},
      .memory_chart = Chart(values)};
}

}  // namespace klt::viewer
