#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "cupti_agent/python/interpreter.h"

namespace klt::agent {

// A copy of what matters of a code object.
struct Code {
  // Functions of PyTorch and Triton that say something about the frames inside them.
  enum class Role {
    kNone,
    kModuleCall,
    kBackwardCall,
    kFunctionBackward,
    kWorkerLoop,
    kTritonLaunch
  };

  // What each walk reads comes first.
  uint64_t identity = 0;
  int32_t first_traceable = 0;
  Role role = Role::kNone;
  bool has_arguments = false;
  int32_t first_line = 0;
  std::string file{};
  std::string function{};
  std::string line_table{};
  std::vector<std::string> variables{};  // Only of kTritonLaunch.
};

struct Frame {
  bool Is(Code::Role role) const { return code != nullptr && code->role == role; }

  Address address = 0;
  const Code* code = nullptr;  // Null stands for the outer frames of a stack that is too deep.
  int64_t instruction = 0;
};

// Lists the frames of a thread. Not thread-safe.
class FrameWalker {
 public:
  FrameWalker(const Interpreter& interpreter, Memory memory)
      : interpreter_(interpreter), memory_(std::move(memory)) {}

  // The innermost comes first, and all are valid until the next walk. They are worthless if
  // memory() has failed.
  std::span<const Frame> Walk(Address thread);

  // For the calling thread: a hash of all that Walk would find, at a part of the cost. For frames
  // whose code has the identity `module_code`, it includes the module. 0 if only Walk can tell.
  uint64_t FingerprintOf(Address thread, uint64_t module_code);
  // 0 if there is none. Unless the code is known, it may be the cell that holds the argument.
  Address FirstArgumentOf(const Frame& frame);
  // 0 unless Code::variables has it, and it is set. It may be a cell too.
  Address VariableOf(const Frame& frame, std::string_view name);

  const Interpreter& interpreter() const { return interpreter_; }
  Memory& memory() { return memory_; }
  void Forget();

 private:
  static constexpr size_t kMostFrames = 256;
  struct Link {
    Address frame;
    Address code;
    Address instruction;
  };
  struct Recent {
    Address address = 0;
    uint64_t walk = 0;
    const Code* code = nullptr;
  };

  // Returns how many links it has filled, which is one too many for a stack that is too deep.
  size_t FollowChain(Address frame);
  bool Learn(Address code, Address interpreter, Recent& recent);
  uint64_t IdentityOf(Address code, Address interpreter);
  bool IsAlive(Address code, Address interpreter, uint64_t identity);
  Code CopyIfAlive(Address code, Address interpreter, uint64_t identity);
  Code Copy(Address code, uint64_t identity);

  const Interpreter interpreter_;
  Memory memory_;
  std::array<Link, kMostFrames + 1> links_{};
  std::array<Frame, kMostFrames + 1> frames_{};
  uint64_t walks_ = 0;
  std::array<Recent, 256> recent_{};          // By address.
  std::unordered_map<uint64_t, Code> codes_;  // By identity.
  size_t code_bytes_ = 0;
};

}  // namespace klt::agent
