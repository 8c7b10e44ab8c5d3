#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace klt::agent {

// Keeps other threads' CUDA calls out while a kernel is replayed. Their launches would land in the
// profiled range, and their copies could be undone when memory is restored between passes.
//
// Unlike std::shared_mutex, it lets a thread that wants to close it go first.
class CallGate {
 public:
  void Enter() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !closed_; });
    ++calls_inside_;
  }

  void Leave() {
    const std::lock_guard lock(mutex_);
    if (--calls_inside_ == 0 && closed_) changed_.notify_all();
  }

  // Waits for its turn and then for the calls inside. Gives up if they take longer than `patience`:
  // one of them may be waiting for the very launch that is held up here.
  bool Close(std::chrono::nanoseconds patience) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !closed_; });
    closed_ = true;
    if (changed_.wait_for(lock, patience, [this] { return calls_inside_ == 0; })) return true;
    closed_ = false;
    changed_.notify_all();
    return false;
  }

  bool WaitUntilOpen(std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, patience, [this] { return !closed_; });
  }

  void Open() {
    const std::lock_guard lock(mutex_);
    closed_ = false;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int calls_inside_ = 0;
  bool closed_ = false;
};

}  // namespace klt::agent
