#include "viewer_cli/analysis/sections/section.h"
#include "viewer_cli/analysis/source/code_profile.h"

namespace klt::viewer {
namespace {

FigureGroup OpcodeMix(const CodeProfile& code) {
  std::map<std::string, uint64_t> counts;
  for (const Instruction& instruction : code.instructions) {
    const uint64_t count = instruction.cost[Tally::kInstructions];
    if (count > 0) counts[instruction.opcode.empty() ? "unknown" : instruction.opcode] += count;
  }
  FigureGroup group{
      "Executed, by opcode",
      "Counted for each warp. Good when arithmetic leads, such as FFMA or HMMA. LDG "
      "and STG are global accesses, LDS and STS shared, LDL and STL local; IMAD, IADD3 "
      "and LEA are often addresses.",
      Layout::kRanked};
  for (const auto& [opcode, count] : counts) {
    group.figures.push_back(
        {{"sass__inst_executed_per_opcode:" + opcode, "inst", {static_cast<double>(count)}},
         opcode});
  }
  SortLargestFirst(group);
  return group;
}

}  // namespace

Section InstructionSection(const LaunchValues& values, const CodeProfile& code) {
  const auto of_class = [](const std::string& name) {
    return "smsp__sass_thread_inst_executed_op_" + name + "_pred_on.sum";
  };
  Section section{
      .groups = {
          List(values, "",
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
                  {"Other", of_class("misc")}})}};
  if (!code.Has(Tally::kInstructions)) {
    section.lacks_more = true;
  } else if (!code.why_no_text.empty()) {
    section.notes.push_back("No mix by opcode. " + code.why_no_text);
  } else if (FigureGroup mix = OpcodeMix(code); !mix.figures.empty()) {
    section.groups.insert(section.groups.begin() + 1, std::move(mix));
  }
  return section;
}

}  // namespace klt::viewer
