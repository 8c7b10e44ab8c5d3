#include "cupti_agent/counters/replay/polling_code.h"

#include <array>

#include "cupti_agent/cupti/cubin_sections.h"

// NVIDIA does not document these encodings. They are as nvdisasm prints them, and a test compiles
// every way of polling for each generation.
namespace klt::agent {
namespace {

using Instruction = std::array<uint64_t, 2>;

constexpr uint32_t kTuring = 75;
constexpr uint32_t kLastKnownArchitecture = 121;

bool IsPlainLoad(const Instruction& load, uint32_t architecture) {
  const uint64_t ordering = load[1] >> 13 & 0xF;
  // The second of each pair is a load of data that is promised not to change.
  return architecture == kTuring ? ordering == 7 || ordering == 3 : ordering == 0 || ordering == 4;
}

bool Polls(const Instruction& instruction, uint32_t architecture) {
  switch (instruction[0] & 0x1FF) {
    case 0x180:  // LD
    case 0x181:  // LDG
      return !IsPlainLoad(instruction, architecture);
    case 0x18A:  // ATOM, in three forms. An atomic whose result is not used is a RED instead.
    case 0x18B:
    case 0x1A2:
    case 0x1A3:  // ATOMG, likewise.
    case 0x1A8:
    case 0x1A9:
    case 0x1A4:  // LDGMC, in two forms, which reads from several GPUs.
    case 0x1A5:
    case 0x15D:  // NANOSLEEP, which only a kernel that waits has a use for.
    case 0x18F:  // CCTL, which empties L1 after a fence.
    case 0x199:  // SULD, a load from a surface.
      return true;
    default:
      return false;
  }
}

}  // namespace

bool CanPoll(std::string_view instructions, uint32_t architecture) {
  if (architecture < kTuring || architecture > kLastKnownArchitecture) return true;
  for (size_t offset = 0; offset < instructions.size(); offset += sizeof(Instruction)) {
    if (Polls(RecordAt<Instruction>(instructions, offset), architecture)) return true;
  }
  return false;
}

}  // namespace klt::agent
