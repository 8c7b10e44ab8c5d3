#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "cupti_agent/threads/sampled_thread.h"

namespace klt::agent {

// Finds the worker processes of PyTorch's DataLoader, and samples them. Not thread-safe.
class Workers {
 public:
  explicit Workers(const Interpreter& interpreter) : interpreter_(interpreter) {}

  // Among the children of these threads, and their children, which a fork server starts.
  void Find(std::span<const pid_t> threads, int64_t now_ns);
  // Returns how many stacks could not be read.
  uint64_t Sample(int64_t interval_ns, std::vector<StateSlice>& ended);
  void EndSlices(std::vector<StateSlice>& ended);

 private:
  struct Worker : SampledThread {
    Worker(pid_t process, std::unique_ptr<PythonProbe> python, Address thread);

    std::unique_ptr<PythonProbe> probe;
    Address main_thread;
  };
  // A child that is no worker, or not yet.
  struct Candidate {
    int64_t found_ns = 0;
    int64_t next_look_ns = 0;
  };

  void Consider(pid_t process, int64_t now_ns, std::map<pid_t, Candidate>& kept);
  void AddIfWorker(pid_t process);

  const Interpreter interpreter_;
  std::map<pid_t, Worker> workers_;
  std::map<pid_t, Candidate> candidates_;
};

}  // namespace klt::agent
