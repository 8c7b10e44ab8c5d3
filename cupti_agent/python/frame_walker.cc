#include "cupti_agent/python/frame_walker.h"

#include <algorithm>

#include "cupti_agent/python/hashing.h"
#include "cupti_agent/python/module_paths.h"
#include "cupti_agent/python/objects.h"

namespace klt::agent {
namespace {

constexpr size_t kMostCodeBytes = size_t{8} << 20;
// From this on, a frame only marks where C called into the interpreter.
constexpr uint8_t kFirstOwnerOfEntryFrames = 3;
// Of a reference in a frame, since 3.14.
constexpr Address kTagBits = 3;

uint64_t IdentityByVersion(Address interpreter, Address code, uint32_t version) {
  return Mix(Mix(interpreter, code), version);
}

Code::Role RoleOf(std::string_view file, std::string_view function) {
  if (function == "_wrapped_call_impl" && file.ends_with("torch/nn/modules/module.py")) {
    return Code::Role::kModuleCall;
  }
  if ((function == "_engine_run_backward" && file.ends_with("torch/autograd/graph.py")) ||
      ((function == "backward" || function == "grad") &&
       file.ends_with("torch/autograd/__init__.py"))) {
    return Code::Role::kBackwardCall;
  }
  if (function.starts_with("apply") && file.ends_with("torch/autograd/function.py")) {
    return Code::Role::kFunctionBackward;
  }
  if (function == "_worker_loop" && file.ends_with("torch/utils/data/_utils/worker.py")) {
    return Code::Role::kWorkerLoop;
  }
  if (function == "run" && file.ends_with("triton/runtime/jit.py")) {
    return Code::Role::kTritonLaunch;
  }
  return Code::Role::kNone;
}

}  // namespace

// This runs for each frame of each launch, so the layout is copied to where no store can change it.
std::span<const Frame> FrameWalker::Walk(Address thread) {
  if (code_bytes_ > kMostCodeBytes) Forget();
  const uint64_t walk = ++walks_;
  memory_.Refresh();
  const size_t links = FollowChain(interpreter_.InnermostFrame(memory_, thread));
  if (links == 0) return {};
  const Address interpreter = memory_.At(thread + PythonLayout::kThreadInterpreter);
  const bool has_index = interpreter_.layout().minor_version == 10;
  const size_t bytecode = interpreter_.layout().code.size;
  size_t count = 0;
  for (const Link& link : std::span(links_).first(std::min(links, kMostFrames))) {
    Recent& recent = recent_[(link.code >> 4 ^ link.code >> 12) % recent_.size()];
    if (recent.address != link.code || recent.walk != walk) {
      if (!Learn(link.code, interpreter, recent)) return {};
    }
    const int64_t instruction =
        has_index ? static_cast<int32_t>(link.instruction)
                  : static_cast<int64_t>(link.instruction - link.code - bytecode) >> 1;
    // Python hides a frame that has not begun to run, too.
    if (instruction >= recent.code->first_traceable) {
      frames_[count++] = {link.frame, recent.code, instruction};
    }
  }
  if (links > kMostFrames) frames_[count++] = {};
  return std::span(frames_).first(count);
}

// A launch finds the caches cold, so this touches nothing but the frames, their code and modules.
uint64_t FrameWalker::FingerprintOf(Address thread, uint64_t module_code) {
  const PythonLayout& layout = interpreter_.layout();
  const auto fields = layout.frame;
  const size_t version_field = layout.code.version;
  const Address code_type = interpreter_.code_type();
  if (version_field == 0) return 0;
  Memory memory = Memory::Direct();
  Address frame = interpreter_.InnermostFrame(memory, thread);
  if (frame == 0) return 0;
  const Address interpreter = memory.At(thread + PythonLayout::kThreadInterpreter);
  uint64_t hash = 0;
  for (size_t count = 0; frame != 0; frame = memory.At(frame + fields.previous)) {
    if (++count > kMostFrames) return 0;
    if (memory.At<uint8_t>(frame + fields.owner) >= kFirstOwnerOfEntryFrames) continue;
    const Address code = memory.At(frame + fields.code) & ~kTagBits;
    if (memory.At(code + PythonLayout::kObjectType) != code_type) return 0;
    const auto version = memory.At<uint32_t>(code + version_field);
    if (version == 0) return 0;
    const uint64_t identity = IdentityByVersion(interpreter, code, version);
    hash = Mix(hash, identity + memory.At(frame + fields.instruction));
    if (identity != module_code) continue;
    const Address module = memory.At(frame + fields.locals) & ~kTagBits;
    hash = Mix(hash, Instance::At(memory, layout, module).Identity());
  }
  return memory.has_failed() ? 0 : hash;
}

// Before any code is looked at, so that another thread has little time to change the chain.
size_t FrameWalker::FollowChain(Address frame) {
  const auto fields = interpreter_.layout().frame;
  size_t count = 0;
  size_t entry_frames = 0;
  for (; frame != 0 && count < links_.size(); frame = memory_.At(frame + fields.previous)) {
    if (fields.owner == 0 || memory_.At<uint8_t>(frame + fields.owner) < kFirstOwnerOfEntryFrames) {
      links_[count++] = {frame, memory_.At(frame + fields.code) & ~kTagBits,
                         memory_.At(frame + fields.instruction)};
    } else if (++entry_frames > 2 * kMostFrames) {
      memory_.Fail();
      return 0;
    }
  }
  return count;
}

bool FrameWalker::Learn(Address code, Address interpreter, Recent& recent) {
  if (memory_.At(code + PythonLayout::kObjectType) != interpreter_.code_type()) memory_.Fail();
  if (memory_.has_failed()) return false;
  const uint64_t identity = IdentityOf(code, interpreter);
  if (recent.code == nullptr || recent.code->identity != identity) {
    auto found = codes_.find(identity);
    if (found == codes_.end()) {
      Code copy =
          memory_.is_checked() ? CopyIfAlive(code, interpreter, identity) : Copy(code, identity);
      if (memory_.has_failed()) return false;
      code_bytes_ +=
          sizeof(copy) + copy.file.size() + copy.function.size() + copy.line_table.size();
      found = codes_.emplace(identity, std::move(copy)).first;
    }
    recent.code = &found->second;
  }
  recent.address = code;
  recent.walk = walks_;
  return true;
}

// Not the address, which the next code object gets once this one is freed. From 3.12 each has a
// number of its own. Before that, only the contents tell.
uint64_t FrameWalker::IdentityOf(Address code, Address interpreter) {
  const PythonLayout& layout = interpreter_.layout();
  if (layout.code.version != 0) {
    const auto version = memory_.At<uint32_t>(code + layout.code.version);
    if (version != 0) return IdentityByVersion(interpreter, code, version);
  }
  uint64_t hash = memory_.At<uint32_t>(code + layout.code.first_line);
  hash = Mix(hash, ReadCharacters(memory_, layout, memory_.At(code + layout.code.file)));
  hash = Mix(hash, ReadCharacters(memory_, layout, memory_.At(code + layout.code.name)));
  return Mix(hash, ReadBytes(memory_, memory_.At(code + layout.code.line_table)));
}

// As of now. The allocator keeps an address, or 0, where a freed object had its reference count.
bool FrameWalker::IsAlive(Address code, Address interpreter, uint64_t identity) {
  if (memory_.has_failed()) return false;
  memory_.Refresh();
  return memory_.At<uint32_t>(code) != 0 && memory_.At<uint16_t>(code + 4) == 0 &&
         memory_.At(code + PythonLayout::kObjectType) == interpreter_.code_type() &&
         IdentityOf(code, interpreter) == identity;
}

// Once code is freed, the memory of its names may hold any string of the program's, which must not
// reach the trace. So it has to be the same living object before and after they are read.
Code FrameWalker::CopyIfAlive(Address code, Address interpreter, uint64_t identity) {
  if (IsAlive(code, interpreter, identity)) {
    Code copy = Copy(code, identity);
    if (IsAlive(code, interpreter, identity)) {
      const Code again = Copy(code, identity);
      if (again.file == copy.file && again.function == copy.function) return copy;
    }
  }
  memory_.Fail();
  return {};
}

Code FrameWalker::Copy(Address code, uint64_t identity) {
  const PythonLayout& layout = interpreter_.layout();
  const auto& fields = layout.code;
  Code copy{.identity = identity,
            .has_arguments = memory_.At<int32_t>(code + fields.argument_count) > 0,
            .first_line = memory_.At<int32_t>(code + fields.first_line),
            .file = ReadText(memory_, layout, memory_.At(code + fields.file)),
            .function = ReadText(memory_, layout, memory_.At(code + fields.name)),
            .line_table = std::string(ReadBytes(memory_, memory_.At(code + fields.line_table)))};
  if (fields.first_traceable != 0) {
    copy.first_traceable = memory_.At<int32_t>(code + fields.first_traceable);
  }
  copy.role = RoleOf(copy.file, copy.function);
  // The variables of another thread's frame may be freed at any moment.
  if (copy.role == Code::Role::kTritonLaunch && !memory_.is_checked()) {
    const Address names = memory_.At(code + layout.code_variable_names());
    for (const Address name : ReadElements(memory_, layout, names)) {
      copy.variables.push_back(ReadText(memory_, layout, name));
    }
  }
  return copy;
}

Address FrameWalker::FirstArgumentOf(const Frame& frame) {
  if (frame.code == nullptr || !frame.code->has_arguments) return 0;
  return memory_.At(frame.address + interpreter_.layout().frame.locals) & ~kTagBits;
}

Address FrameWalker::VariableOf(const Frame& frame, std::string_view name) {
  const std::vector<std::string>& names = frame.code->variables;
  const auto index = static_cast<size_t>(std::ranges::find(names, name) - names.begin());
  if (index == names.size()) return 0;
  const Address variables = frame.address + interpreter_.layout().frame.locals;
  return memory_.At(variables + index * sizeof(Address)) & ~kTagBits;
}

void FrameWalker::Forget() {
  recent_ = {};
  codes_.clear();
  code_bytes_ = 0;
}

}  // namespace klt::agent
