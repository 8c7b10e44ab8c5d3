#include "cupti_agent/python/stack_table.h"

#include <atomic>
#include <ranges>
#include <utility>

#include "cupti_agent/python/hashing.h"
#include "cupti_agent/python/line_table.h"
#include "cupti_agent/python/objects.h"
#include "cupti_agent/python/triton_config.h"
#include "proto/conventions.h"

namespace klt::agent {
namespace {

// Backward passes of backward passes stack up, and freeing a stack recurses.
constexpr size_t kDeepestForwardStack = 512;

std::atomic<size_t> bytes_in_use = 0;

size_t BytesOf(const PythonFrameInfo& frame) {
  constexpr size_t kOverheadBytes =
      320;  // Its counts, the table's slots and the allocator's share.
  return sizeof(frame) + kOverheadBytes + frame.file.size() + frame.function.size() +
         frame.module_path.size() + frame.module_class.size();
}

struct CountedFrame : PythonFrameInfo {
  explicit CountedFrame(PythonFrameInfo frame) : PythonFrameInfo(std::move(frame)) {
    bytes_in_use += BytesOf(*this);
  }
  ~CountedFrame() { bytes_in_use -= BytesOf(*this); }
  CountedFrame(const CountedFrame&) = delete;
  CountedFrame& operator=(const CountedFrame&) = delete;
};

}  // namespace

size_t StackTable::BytesInUse() { return bytes_in_use; }

// A key may hold a caller's address, since the entry keeps that caller alive.
uint64_t StackTable::KeyOfNode(const PythonStack& forward, uint64_t kind) {
  return Mix(Mix(kind, reinterpret_cast<Address>(forward.get())), 0);
}

PythonStack StackTable::WithinDepth(const PythonStack& stack) {
  size_t depth = 0;
  for (const PythonFrameInfo* frame = stack.get(); frame != nullptr; frame = frame->caller.get()) {
    if (++depth > kDeepestForwardStack) return nullptr;
  }
  return stack;
}

PythonStack StackTable::StackOf(std::span<const Frame> frames, const PythonStack& base) {
  if (keys_.size() < frames.size()) keys_.resize(frames.size());
  auto key = reinterpret_cast<Address>(base.get());
  for (size_t i = frames.size(); i-- > 0;) {
    const Frame& frame = frames[i];
    uint64_t site = frame.code != nullptr ? frame.code->identity + frame.instruction : 0;
    if (frame.Is(Code::Role::kModuleCall)) site += ModuleOf(frame).Identity();
    if (frame.Is(Code::Role::kTritonLaunch)) site += TritonIdentityOf(walker_, frame);
    keys_[i] = key = Mix(key, site);
  }
  size_t unknown = 0;
  while (unknown < frames.size() && stacks_.Find(keys_[unknown]) == nullptr) ++unknown;
  PythonStack stack = unknown < frames.size() ? stacks_.Find(keys_[unknown]) : base;
  while (unknown-- > 0) {
    PythonFrameInfo frame = Describe(frames.subspan(unknown), base != nullptr);
    frame.caller = std::move(stack);
    if (frames[unknown].Is(Code::Role::kTritonLaunch) && !walker_.memory().is_checked()) {
      frame = {.caller = Add(Mix(keys_[unknown], 0), std::move(frame)),
               .file = std::string(kTritonFrameFile),
               .function = TritonConfigOf(walker_, frames[unknown])};
    }
    stack = Add(keys_[unknown], std::move(frame));
  }
  return stack;
}

void StackTable::Remember(uint64_t fingerprint, std::span<const Frame> frames,
                          const PythonStack& stack) {
  constexpr size_t kBytesOfSlots = 256;
  if (fingerprint == 0 || stack == nullptr) return;
  // The fingerprint lacks Triton's configuration, and a module that was called through other code.
  for (const Frame& frame : frames) {
    if (frame.Is(Code::Role::kTritonLaunch)) return;
    if (!frame.Is(Code::Role::kModuleCall) || !frame.code->has_arguments) continue;
    if (std::exchange(module_code_, frame.code->identity) != frame.code->identity) return;
  }
  bytes_ += kBytesOfSlots;
  if (bytes_ > most_bytes_) return Forget();
  stacks_.Add(fingerprint, stack);
}

Instance StackTable::ModuleOf(const Frame& frame) {
  if (modules_ == nullptr || !frame.Is(Code::Role::kModuleCall)) return {};
  const Address module = walker_.FirstArgumentOf(frame);
  return module != 0 ? Instance::At(walker_.memory(), walker_.interpreter().layout(), module)
                     : Instance();
}

// The first of the frames.
PythonFrameInfo StackTable::Describe(std::span<const Frame> frames, bool is_in_backward) {
  const Code* code = frames.front().code;
  if (code == nullptr) return {.file = "<truncated>", .function = "(outer frames left out)"};
  PythonFrameInfo frame{
      .file = code->file,
      .function = code->function,
      .line = LineOf(walker_.interpreter().layout().minor_version, code->line_table,
                     code->first_line, frames.front().instruction)};
  if (const Instance module = ModuleOf(frames.front()); module.object != 0) {
    std::vector<Address> callers;
    for (const Frame& caller : std::views::reverse(frames.subspan(1))) {
      callers.push_back(walker_.FirstArgumentOf(caller));
    }
    frame.module_path = modules_->PathOf(module, callers, is_in_backward);
    frame.module_class = ReadTypeName(walker_.memory(), module.type);
  }
  return frame;
}

PythonStack StackTable::Add(uint64_t key, PythonFrameInfo frame) {
  if (bytes_ > most_bytes_) Forget();
  bytes_ += BytesOf(frame);
  PythonStack stack = std::make_shared<CountedFrame>(std::move(frame));
  stacks_.Add(key, stack);
  return stack;
}

void StackTable::Forget() {
  stacks_ = {};
  module_code_ = 0;
  bytes_ = 0;
}

}  // namespace klt::agent
