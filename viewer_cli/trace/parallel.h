// Work on all cores. The results must not depend on how many there are.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <vector>

namespace klt::viewer {

// How many tasks run at once: at least one.
size_t UsableCores();

// Runs task(0) to task(count - 1), which start in that order, on the cores that are idle. Calls may
// nest. After an exception no more tasks start, and it is thrown again here.
void ParallelFor(size_t count, const std::function<void(size_t)>& task);

inline void InParallel(const std::vector<std::function<void()>>& tasks) {
  ParallelFor(tasks.size(), [&](size_t i) { tasks[i](); });
}

// Lets the tasks of one ParallelFor do a part of their work one at a time, in order.
class Turns {
 public:
  // Every task makes one first of all, so that one that fails holds up no other.
  class Ticket {
   public:
    Ticket(Turns& turns, size_t task) : turns_(turns), task_(task) {}
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    void InTurn(const std::function<void()>& part);

   private:
    Turns& turns_;
    const size_t task_;
    bool is_used_ = false;
  };

 private:
  std::mutex mutex_;
  std::condition_variable advanced_;
  size_t next_ = 0;
};

}  // namespace klt::viewer
