#include "cupti_agent/python/own_stacks.h"

#include <algorithm>
#include <utility>

#include "common/base/failure.h"
#include "cupti_agent/python/hashing.h"
#include "cupti_agent/python/objects.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

// Stacks that wait for the writer or for a backward pass outlive their table.
constexpr size_t kMostBytesOfStacks = size_t{128} << 20;

// A window may open after many forward passes, as in a pipeline of micro-batches.
constexpr int kMostUntiedPasses = 100;

OwnStacks* the_stacks = nullptr;

}  // namespace

OwnStacks& OwnStacks::OfProcess(const Interpreter& interpreter) {
  // Recordings start one at a time.
  if (the_stacks == nullptr) {
    the_stacks = new OwnStacks(interpreter);
    // A DataLoader's worker may run autograd, and the lock may have been held as it was forked.
    pthread_atfork(nullptr, nullptr, [] { the_stacks->FollowForwardPasses(false); });
  }
  return *the_stacks;
}

OwnStacks::OwnStacks(const Interpreter& interpreter)
    : walker_(interpreter, Memory::Direct()),
      modules_(interpreter.layout()),
      callers_(interpreter) {}

void OwnStacks::LookForPyTorch() {
  // Whoever holds it may be waiting for the loader, which this thread may be running.
  const std::unique_lock look_lock(look_mutex_, std::try_to_lock);
  if (!look_lock || has_refused_pytorch_) return;
  const uint64_t loads = LoadedLibrary::CountChanges();
  if (std::exchange(loads_at_last_look_, loads) == loads) return;
  try {
    if (!pytorch_) {
      pytorch_ = Autograd::OfThisProcess();
      if (!pytorch_) return;
      autograd_ = &*pytorch_;
      pytorch_->WatchNewNodes(&OnNewNode);
    }
    pytorch_->WatchOtherLibraries();
  } catch (const Failure& failure) {
    has_refused_pytorch_ = true;
    const std::lock_guard lock(mutex_);
    notices_.push_back(failure.notice());
  }
}

std::optional<int> OwnStacks::CurrentPass() const {
  const Autograd* autograd = autograd_;
  return autograd != nullptr ? autograd->CurrentPass() : std::nullopt;
}

PythonStack OwnStacks::Of(Address thread) {
  const std::optional<int> pass = CurrentPass();
  if (thread == 0 && !pass) return nullptr;
  const std::lock_guard lock(mutex_);
  return Read(thread, pass);
}

void OwnStacks::OnNewNode(NodeNumber node) noexcept {
  OwnStacks& self = *the_stacks;
  if (!self.follows_forward_) return;
  Guarded([&] {
    const Address thread = self.walker_.interpreter().ThisThread();
    const std::optional<int> pass = self.CurrentPass();
    const std::lock_guard lock(self.mutex_);
    if (!pass && thread != 0) self.callers_.AddThisThread(thread);
    self.forward_.Add(node, self.Read(thread, pass));
  });
}

PythonStack OwnStacks::Read(Address thread, std::optional<int> pass) {
  has_used_modules_ = true;
  uint64_t fingerprint = 0;
  if (!pass) {
    if (const PythonStack& known = stacks_.Recognize(thread, fingerprint)) return known;
  }
  const std::span<const Frame> frames = walker_.Walk(thread);
  if (walker_.memory().has_failed() || !MakeRoom()) {
    ++unread_;
    return nullptr;
  }
  if (pass) return InBackwardPass(frames, *pass);
  PythonStack stack = stacks_.StackOf(frames);
  stacks_.Remember(fingerprint, frames, stack);
  return stack;
}

bool OwnStacks::MakeRoom() {
  if (StackTable::BytesInUse() <= kMostBytesOfStacks) return true;
  stacks_.Forget();
  forward_ = {};
  return false;
}

// The engine may run on the thread that called backward(), and a node may call that again. Only the
// frames inside the innermost such call belong to the node.
PythonStack OwnStacks::InBackwardPass(std::span<const Frame> frames, int pass) {
  const auto call = std::ranges::find_if(
      frames, [](const Frame& frame) { return frame.Is(Code::Role::kBackwardCall); });
  const std::span inside(frames.begin(), call);
  const std::optional<Autograd::Node> node = autograd_.load()->CurrentNode();
  PythonStack base;
  if (node) {
    const PythonStack& forward = ForwardStackOf(*node, pass);
    if (forward != nullptr) base = FrameOfNode(*node, forward, inside);
  }
  if (base == nullptr) {
    base = stacks_.StackOf({call, frames.end()}, callers_.CallerOf(pass));
    if (node) base = FrameOfNode(*node, base, inside);
  }
  if (inside.empty()) return base;
  return stacks_.StackOf(inside, base);
}

// A node's number is found only if it is read from the right place, so the first passes test that.
const PythonStack& OwnStacks::ForwardStackOf(const Autograd::Node& node, int pass) {
  const PythonStack& stack = forward_.Find(node.number);
  has_tied_a_node_ |= stack != nullptr;
  if (!has_tied_a_node_ && node.has_forward() && follows_forward_ &&
      std::exchange(last_untied_pass_, pass) != pass && ++untied_passes_ == kMostUntiedPasses) {
    notices_.push_back(Autograd::UnknownBuild());
  }
  return stack;
}

PythonStack OwnStacks::FrameOfNode(const Autograd::Node& node, const PythonStack& caller,
                                   std::span<const Frame> inside) {
  // The engine calls a method of such a node's Python object, whose class has the node's name.
  if (!inside.empty() && inside.back().Is(Code::Role::kFunctionBackward) &&
      Autograd::IsWrittenInPython(node)) {
    Memory& memory = walker_.memory();
    const Address object = walker_.FirstArgumentOf(inside.back());
    const std::string name = ReadTypeName(memory, memory.At(object + PythonLayout::kObjectType));
    return stacks_.BackwardNode(caller, Mix(0, name), [&] { return std::string(name); });
  }
  return stacks_.BackwardNode(caller, reinterpret_cast<Address>(node.type),
                              [&] { return Autograd::NameOf(node); });
}

std::vector<Notice> OwnStacks::TakeNotices() {
  const std::lock_guard lock(mutex_);
  return std::exchange(notices_, {});
}

// A new model may get the very addresses of an old one, in another order.
void OwnStacks::CheckModulePaths() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !std::exchange(has_used_modules_, false) || !modules_.HasAnyChanged()) return;
  modules_.Forget();
  stacks_.Forget();
}

void OwnStacks::Forget() {
  const std::lock_guard lock(mutex_);
  walker_.Forget();
  modules_.Forget();
  stacks_.Forget();
  forward_ = {};
}

}  // namespace klt::agent
