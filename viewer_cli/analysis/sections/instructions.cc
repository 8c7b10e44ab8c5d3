#include "viewer_cli/analysis/sections/section.h"

namespace klt::viewer {

Section InstructionSection(const LaunchValues& values) {
  const auto of_class = [](const std::string& name) {
    return "smsp__sass_thread_inst_executed_op_" + name + "_pred_on.sum";
  };
  return {
      .groups =
          {List(values, "",
                {{"Executed", "smsp__inst_executed.sum",
                  "Counted for each warp. Fewer for the same result is better."},
                 {"Issued", "smsp__inst_issued.sum",
                  "With those that had to be issued again. Good when close to the executed count."},
                 {"Executed by a scheduler", "smsp__inst_executed.avg",
                  "On average. The kernel cannot take fewer cycles than this."},
                 {"Issued by a scheduler", "smsp__inst_issued.avg",
                  "On average. Good when close to the one above."}}),
           Ranked(values, "Thread instructions, by class",
                  "Counted for each thread that was not predicated off. Good when the class that "
                  "does the kernel's real work leads; integer instructions are often addresses.",
                  {{"FP32", of_class("fp32")},
                   {"FP64", of_class("fp64")},
                   {"FP16", of_class("fp16")},
                   {"Integer", of_class("integer")},
                   {"Bit", of_class("bit")},
                   {"Conversion", of_class("conversion")},
                   {"Memory", of_class("memory")},
                   {"Control", of_class("control")},
                   {"Between threads", of_class("inter_thread_communication")},
                   {"Uniform", of_class("uniform")},
                   {"Other", of_class("misc")}})},
      .notes = {"Kernelight cannot count single opcodes yet."}};
}

}  // namespace klt::viewer
