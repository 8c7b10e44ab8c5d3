#include "cupti_agent/python/backward_callers.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace klt::agent {
namespace {

// The first is kept, since it usually starts the others.
constexpr size_t kMostCallingThreads = 16;

}  // namespace

BackwardCallers::BackwardCallers(const Interpreter& interpreter)
    : walker_(interpreter, Memory::Checked(getpid())) {}

void BackwardCallers::AddThisThread(Address state) {
  if (const auto known = std::ranges::find(threads_, pthread_self(), &Thread::handle);
      known != threads_.end()) {
    known->state = state;
    return;
  }
  if (threads_.size() == kMostCallingThreads) threads_.erase(threads_.begin() + 1);
  threads_.push_back({pthread_self(), state});
}

PythonStack BackwardCallers::CallerOf(int pass) {
  if (std::ranges::count(threads_, pthread_self(), &Thread::handle) > 0) return nullptr;
  if (std::exchange(last_pass_, pass) != pass) last_caller_ = FindCaller();
  return last_caller_;
}

PythonStack BackwardCallers::FindCaller() {
  PythonStack caller;
  for (const Thread& thread : threads_) {
    const std::span<const Frame> frames = walker_.Walk(thread.state);
    if (frames.empty() || !frames.front().Is(Code::Role::kBackwardCall) ||
        !walker_.interpreter().IsStateOf(walker_.memory(), thread.state, thread.handle)) {
      continue;
    }
    PythonStack stack = stacks_.StackOf(frames);
    if (caller != nullptr && caller != stack) return nullptr;
    caller = std::move(stack);
  }
  return caller;
}

}  // namespace klt::agent
