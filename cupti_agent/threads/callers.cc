#include "cupti_agent/threads/callers.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "cupti_agent/writer/host.h"

namespace klt::agent::callers {
namespace {

constexpr size_t kMostNew = 1024;

std::atomic<bool> have_called = false;
std::atomic<uint64_t> recording = 1;
std::mutex mutex;

std::vector<Caller>& New() {
  static auto* const leaked = new std::vector<Caller>;
  return *leaked;
}

// Returns false if the calling thread noted the same the last time.
bool NoteCall(uint64_t what) {
  if (!have_called.load(std::memory_order_relaxed)) have_called = true;
  thread_local std::pair<uint64_t, uint64_t> last;
  const std::pair<uint64_t, uint64_t> now{recording.load(std::memory_order_relaxed), what};
  return std::exchange(last, now) != now;
}

void Add(const Caller& caller) {
  const std::lock_guard lock(mutex);
  if (New().size() < kMostNew) New().push_back(caller);
}

}  // namespace

void NoteThisThread(Address python_thread) {
  if (!NoteCall(python_thread)) return;
  Add({static_cast<pid_t>(CurrentThreadId()), pthread_self(), python_thread});
}

void Note(uint32_t thread) {
  if (NoteCall(thread)) Add({static_cast<pid_t>(thread)});
}

bool HaveCalled() { return have_called.exchange(false); }

std::vector<Caller> TakeNew() {
  const std::lock_guard lock(mutex);
  return std::exchange(New(), {});
}

void Forget() {
  TakeNew();
  ++recording;
}

}  // namespace klt::agent::callers
