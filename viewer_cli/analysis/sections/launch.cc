#include "viewer_cli/analysis/sections/section.h"

namespace klt::viewer {

Section LaunchSection(const LaunchValues& values) {
  return {.groups = {List(
              values, "",
              {{"Blocks", "launch__grid_size", "Good when several times the number of SMs."},
               {"Threads of a block", "launch__block_size",
                "Best a multiple of 32; 128 to 512 suits most kernels."},
               {"Threads", "launch__thread_count", "Blocks times the threads of a block."},
               {"Blocks of a cluster", "launch__cluster_size", "0 without clusters."},
               {"SMs", "launch__sm_count", "With fewer blocks than this, some stay idle."},
               {"Waves", "launch__waves_per_multiprocessor",
                "How many times the grid fills the GPU. Under 1, or just over a small whole "
                "number, leaves it partly idle."},
               {"Registers of a thread", "launch__registers_per_thread",
                "More than 32 lowers occupancy on most GPUs; too few cause spills."},
               {"Static shared memory", "launch__shared_mem_per_block_static",
                "Declared in the kernel, for each block. More leaves room for fewer blocks."},
               {"Dynamic shared memory", "launch__shared_mem_per_block_dynamic",
                "Asked for at the launch, for each block."},
               {"Driver's shared memory", "launch__shared_mem_per_block_driver",
                "Reserved in each block."},
               {"Shared memory of an SM", "launch__shared_mem_config_size",
                "The carve-out; the rest is L1. Only a launch that was not replayed gives it."}})}};
}

}  // namespace klt::viewer
