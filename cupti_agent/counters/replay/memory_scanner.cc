#include "cupti_agent/counters/replay/memory_scanner.h"

namespace klt::agent {
namespace {

// A piece's hash is the sum of its words, each scrambled one-to-one with a key that its address
// gives. So a change to one word always shows, and any other does unless 64 bits collide. The words
// are read as streaming data, which leaves what the program has in L2 there.
constexpr const char* kScanCode = R"(
.version 7.0
.target sm_70
.address_size 64
.entry kernelight_scan(.param .u64 pieces, .param .u64 hashes, .param .u64 targets,
                       .param .u64 target_count, .param .u64 hits, .param .u64 lowest,
                       .param .u64 highest) {
  .reg .u32 block, thread, count, low, high, middle;
  .reg .u64 at, end, word, mixed, shifted, key, sum, table, entry, bound, least, most, wide;
  .reg .pred p;
  mov.u32 block, %ctaid.x;
  mov.u32 thread, %tid.x;
  ld.param.u64 entry, [pieces];
  mad.wide.u32 entry, block, 16, entry;
  ld.global.u64 at, [entry];
  ld.global.u64 end, [entry+8];
  and.b64 at, at, -8;
  mad.wide.u32 at, thread, 8, at;
  ld.param.u64 table, [targets];
  ld.param.u64 wide, [target_count];
  cvt.u32.u64 count, wide;
  ld.param.u64 least, [lowest];
  ld.param.u64 most, [highest];
  mov.u64 sum, 0;
next_word:
  setp.ge.u64 p, at, end;
  @p bra done;
  ld.global.cs.u64 word, [at];
  mul.lo.u64 key, at, 0x9E3779B97F4A7C15;
  or.b64 key, key, 1;
  add.u64 at, at, 2048;
  mul.lo.u64 mixed, word, 0xBF58476D1CE4E5B9;
  shr.u64 shifted, mixed, 32;
  xor.b64 mixed, mixed, shifted;
  mul.lo.u64 mixed, mixed, key;
  shr.u64 shifted, mixed, 32;
  xor.b64 mixed, mixed, shifted;
  mul.lo.u64 mixed, mixed, 0x94D049BB133111EB;
  shr.u64 shifted, mixed, 32;
  xor.b64 mixed, mixed, shifted;
  add.u64 sum, sum, mixed;
  setp.lt.u64 p, word, least;
  setp.gt.or.u64 p, word, most, p;
  @p bra next_word;
  mov.u32 low, 0;
  mov.u32 high, count;
halve:
  add.u32 middle, low, high;
  shr.u32 middle, middle, 1;
  mad.wide.u32 entry, middle, 16, table;
  setp.eq.u32 p, middle, low;
  @p bra found;
  ld.global.u64 bound, [entry];
  setp.le.u64 p, bound, word;
  @p mov.u32 low, middle;
  @!p mov.u32 high, middle;
  bra halve;
found:
  ld.global.u64 bound, [entry+8];
  setp.gt.u64 p, word, bound;
  @p bra next_word;
  ld.param.u64 entry, [hits];
  mad.wide.u32 entry, low, 1, entry;
  st.global.u8 [entry], 1;
  bra next_word;
done:
  ld.param.u64 entry, [hashes];
  mad.wide.u32 entry, block, 8, entry;
  red.global.add.u64 [entry], sum;
  ret;
}
)";

static_assert(OwnKernel::kThreads * sizeof(uint64_t) == 2048, "the kernel's stride");

}  // namespace

MemoryScanner::MemoryScanner(const DriverLibrary& driver, uint32_t device)
    : driver_(driver), device_(device), kernel_(driver, kScanCode, "kernelight_scan") {}

MemoryScanner::Result MemoryScanner::Scan(std::span<const Extent> pieces,
                                          std::span<const Extent> targets) {
  Result result{std::vector<uint64_t>(pieces.size()), std::vector<uint8_t>(targets.size())};
  if (pieces.empty()) return result;
  const size_t hash_bytes = pieces.size() * sizeof(uint64_t);
  const size_t needed = pieces.size_bytes() + targets.size_bytes() + hash_bytes + targets.size();
  const CUdeviceptr pieces_at = buffer_ && buffer_->bytes() >= needed
                                    ? buffer_->address()
                                    : buffer_.emplace(driver_, device_, needed).address();
  const CUdeviceptr targets_at = pieces_at + pieces.size_bytes();
  const CUdeviceptr hashes_at = targets_at + targets.size_bytes();
  const CUdeviceptr hits_at = hashes_at + hash_bytes;
  const auto copy = [&](CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    if (bytes > 0) driver_.Check(driver_.Memcpy(to, from, bytes), "scan the GPU's memory");
  };
  copy(pieces_at, UnifiedAddressOf(pieces.data()), pieces.size_bytes());
  copy(targets_at, UnifiedAddressOf(targets.data()), targets.size_bytes());
  driver_.Check(driver_.MemsetD8_v2(hashes_at, 0, hash_bytes + targets.size()),
                "scan the GPU's memory");
  const Extent all = targets.empty() ? Extent{1, 0} : Extent{targets[0].start, targets.back().end};
  kernel_.Run(pieces.size(),
              {pieces_at, hashes_at, targets_at, targets.size(), hits_at, all.start, all.end});
  copy(UnifiedAddressOf(result.hashes.data()), hashes_at, hash_bytes);
  copy(UnifiedAddressOf(result.is_target.data()), hits_at, targets.size());
  return result;
}

}  // namespace klt::agent
