// One lane of a Python script as its rules see it, and what they return. Each rule names the lines
// at fault and the change that their fix would make. ranking.h works out what that saves.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "viewer_cli/analysis/diagnosis/script/host_time.h"
#include "viewer_cli/analysis/diagnosis/script/stack_traits.h"
#include "viewer_cli/analysis/source/python_sources.h"
#include "viewer_cli/model/kernel_kinds.h"
#include "viewer_cli/model/python_lines.h"

namespace klt::viewer::diagnosis {

struct Suspect {
  const char* rule = "";
  const char* title = "";
  Change change{};
  std::string evidence{};
  std::string advice{};
  uint32_t source = 0;  // These are frames.
  std::vector<uint32_t> related{};
  double least_share = 0.03;  // Of the time, that it must save to be listed.
};

using LineKey = std::pair<uint32_t, uint32_t>;  // A file and a line, or a file and a function.

// What the rules need to know of a whole trace.
struct ScriptFacts {
  explicit ScriptFacts(const Model& model);

  std::vector<uint32_t> traits;      // By stack.
  std::vector<KernelFacts> kernels;  // By kernel.
};

// The rules take turns. What one of them claims, the later ones leave alone.
class Script {
 public:
  Script(const Model& model, const HostCalls& calls, const ScriptFacts& facts, const Lane& lane,
         size_t most_jobs);

  const std::vector<Op>& ops() const { return schedule.ops(); }
  const std::vector<Job>& jobs() const { return schedule.jobs(); }
  const PythonSite& SiteOf(uint32_t stack) const { return model.python().SiteOf(stack); }
  bool Has(uint32_t stack, uint32_t traits) const { return (facts_.traits[stack] & traits) != 0; }
  LineKey LineOf(uint32_t frame) const;
  LineKey FunctionOf(uint32_t frame) const;
  // The innermost frame of the model's code, whether the user wrote it or installed it.
  uint32_t CodeOf(uint32_t stack) const;
  const std::string& FileOf(uint32_t frame) const;
  // A copy on the GPU counts as a kernel that copies, and a memset as one that fills.
  KernelFacts FactsOf(const Job& job) const;
  const char* Pick(const char* pytorch, const char* jax, const char* other) const {
    return lane.framework.Pick(pytorch, jax, other);
  }

  bool IsClaimed(uint32_t op) const { return is_claimed_[op]; }
  // What is left of the op's time on the CPU.
  int64_t CpuTimeOf(uint32_t op) const { return ops()[op].call_ns + LeadOf(op); }
  int64_t LeadOf(uint32_t op) const;
  // Each adds the change to the suspect's. The first saves these shares of the op's times.
  void Claim(uint32_t op, double cpu_share, double gpu_share, Suspect& suspect);
  // Its call and its wait, and `gpu_ns` of its work; the lead remains.
  void ClaimWait(uint32_t op, int64_t gpu_ns, Suspect& suspect);
  void Claim(Stretch& stretch, Suspect& suspect);

  // "3.20 ms a step", "39 times a step" or "once in 5 steps"; without a loop, the totals.
  std::string TimeText(double ns) const;
  std::string CountText(double count, const char* one, const char* many) const;
  std::string TimesText(double count) const;
  double PerStep(double amount) const { return steps > 0 ? amount / steps : amount; }

  const Model& model;
  const Lane& lane;
  Schedule schedule;
  const double share;              // Of the lane's time that the schedule has.
  const double steps;              // In the schedule.
  std::vector<Stretch> stretches;  // One that is claimed has no time left.
  bool has_samples = false;
  bool lacks_workers = false;  // Its data loader needs them.
  mutable PythonSources sources;

 private:
  const ScriptFacts& facts_;
  std::vector<bool> is_claimed_;
  std::vector<int64_t> claimed_lead_ns_;
};

// Finds the line and the module that are most to blame.
class Culprit {
 public:
  explicit Culprit(const Script& script) : script_(&script) {}

  void Add(uint32_t stack, int64_t ns);

  int64_t total_ns() const { return total_ns_; }
  uint32_t stack() const;  // A heavy one of the heaviest line.
  uint32_t line() const { return script_->SiteOf(stack()).line(); }
  double share_of_line() const;
  // The frames of the next heaviest lines.
  std::vector<uint32_t> OtherLines() const;
  // " in layers.*.mlp (LlamaMLP)", with the library's line if there is one; or nothing.
  std::string WhereText() const;

 private:
  struct Weights {
    int64_t total_ns = 0;
    std::map<uint32_t, int64_t> by_stack{};
  };

  const Weights* Heaviest() const;

  const Script* script_;
  std::map<LineKey, Weights> lines_;
  int64_t total_ns_ = 0;
};

// In the order in which they run.
using Suspects = std::vector<Suspect>;
void FindHostPauses(Script& script, Suspects& suspects);
void FindInputPipeline(Script& script, Suspects& suspects);
void FindAllocations(Script& script, Suspects& suspects);
void FindTransfersAndWaits(Script& script, Suspects& suspects);
void FindTransfersOfJax(Script& script, Suspects& suspects);
void FindCpuWork(Script& script, Suspects& suspects);
void FindSlowProducts(Script& script, Suspects& suspects);
void FindOptimizerLoops(Script& script, Suspects& suspects);
void FindUnfusedChains(Script& script, Suspects& suspects);
void FindLayoutCopies(Script& script, Suspects& suspects);
// It has the launches that `listed` does not save.
Suspect FindLaunchBound(const Script& script, std::span<const Suspect* const> listed);

}  // namespace klt::viewer::diagnosis
