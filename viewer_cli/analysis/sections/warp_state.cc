#include "viewer_cli/analysis/sections/section.h"

namespace klt::viewer {

FigureGroup StallReasons(const LaunchValues& values) {
  const auto stall = [](const std::string& reason) {
    return "smsp__average_warps_issue_stalled_" + reason + "_per_issue_active.ratio";
  };
  return Ranked(
      values, "Cycles per instruction, by state",
      "Where a warp's time goes. Lower is better, but stalls matter only while the schedulers "
      "often have nothing to issue.",
      {{"Long scoreboard", stall("long_scoreboard"),
        "Waits for a global, local or texture load. Load earlier, reuse data, or run more warps."},
       {"Short scoreboard", stall("short_scoreboard"),
        "Waits for shared memory or a special function. Look for bank conflicts."},
       {"LG throttle", stall("lg_throttle"),
        "The queue for global and local accesses is full. Use fewer and wider ones."},
       {"MIO throttle", stall("mio_throttle"),
        "The queue for shared memory and special functions is full. Use fewer and wider accesses."},
       {"Texture throttle", stall("tex_throttle"), "The queue for textures is full. Fetch fewer."},
       {"Math pipe throttle", stall("math_pipe_throttle"),
        "The pipe that it needs is busy. Spread the work over other pipes."},
       {"Barrier", stall("barrier"),
        "Waits for the block's other warps. Even out their work, or synchronise less."},
       {"Memory barrier", stall("membar"), "Waits at a fence. Use fewer, or a narrower scope."},
       {"Wait", stall("wait"),
        "Waits a fixed time for an earlier result. Interleave independent work."},
       {"Warpgroup MMA", stall("gmma"),
        "Waits for the tensor instructions of its group, as tuned GEMMs do."},
       {"Branch resolving", stall("branch_resolving"),
        "Waits for a branch's target. Unroll, or branch less."},
       {"No instruction", stall("no_instruction"),
        "Waits for code to be fetched: a very short kernel, or a very long loop body."},
       {"Constant miss", stall("imc_miss"),
        "Waits for constants or parameters. Usual in very short kernels."},
       {"Dispatch stall", stall("dispatch_stall"),
        "The dispatcher held it back, as for a conflict over registers."},
       {"Drain", stall("drain"), "Has exited, and waits for its stores to finish."},
       {"Sleeping", stall("sleeping"), "Sleeps or has yielded, as in a polling loop."},
       {"Other", stall("misc"), "Any other reason of the hardware."},
       {"Not selected", stall("not_selected"),
        "Ready, but another warp issued: there are enough warps."},
       {"Selected", stall("selected"), "Issues. This is always 1."}});
}

Section WarpStateSection(const LaunchValues& values) {
  return {
      .groups = {
          List(
              values, "",
              {{"Cycles per issued instruction", "smsp__average_warp_latency_per_inst_issued.ratio",
                "From one instruction of a warp to its next. A scheduler needs this many warps to "
                "issue in every cycle."},
               {"Cycles per executed one", "smsp__average_warps_active_per_inst_executed.ratio",
                "Good when equal to the one above."},
               {"Active threads of a warp", "smsp__thread_inst_executed_per_inst_executed.ratio",
                "32 is best. Fewer means divergence, or blocks that are no multiple of 32."},
               {"Not predicated off", "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio",
                "The threads for which an instruction has an effect. 32 is best."}}),
          StallReasons(values)}};
}

}  // namespace klt::viewer
