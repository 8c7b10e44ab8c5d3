#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>

#include "cupti_agent/cupti/correlation_spans.h"
#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/graph_aliases.h"
#include "cupti_agent/cupti/green_contexts.h"
#include "cupti_agent/cupti/launch_tally.h"
#include "cupti_agent/cupti/own_work.h"
#include "cupti_agent/cupti/slice_records.h"
#include "proto/chunk_builder.h"

namespace klt::agent {

// Turns CUPTI's activity records into trace events, on the writer's thread.
//
// Records carry no version, and each CUPTI fills its own newest struct. From 12.0 on those structs
// have only grown at the end, so this reads a later field only from a release that has it.
class RecordDecoder {
 public:
  explicit RecordDecoder(CudaAccess& cuda) : cuda_(cuda) {}

  // Is asked about each record of a buffer, in order.
  using Filter = std::function<bool(const CUpti_Activity&)>;

  // If `inside` is given, GPU work and allocations outside it are left out. If `unfinished` is
  // given, records without times are counted in it. Returns what VisitRecords does.
  bool Decode(std::span<uint8_t> buffer, const Filter& is_wanted, const CorrelationSpans* inside,
              const OwnWork& own, uint64_t* unfinished, ChunkBuilder& builder);

  // For a launch that CUPTI did not see: adds it without times, as the kernel of a remembered one.
  using LaunchId = std::pair<uint64_t, uint64_t>;  // A correlation and a graph's node.
  void Remember(LaunchId launch) { remembered_[launch]; }
  void AddLike(LaunchId earlier, const StreamWork& work, ChunkBuilder& builder);

  // `complete` sees each of the program's calls before it is added.
  using CallVisitor = std::function<void(CallEvent&)>;
  void OnCall(CallVisitor complete) { complete_call_ = std::move(complete); }
  void AddProgramCall(CallEvent call, ChunkBuilder& builder);

  GreenContexts& green_contexts() { return green_contexts_; }
  GraphAliases& graph_aliases() { return graph_aliases_; }
  LaunchTally& launches() { return launches_; }

  // Devices that some record named.
  const std::set<uint32_t>& devices() const { return devices_; }

 private:
  void Decode(const CUpti_Activity& record, ChunkBuilder& builder);
  template <typename Record>
  StreamWork WorkOf(const Record& record);
  bool IsInside(uint64_t correlation) const {
    return inside_ == nullptr || inside_->Contains(correlation);
  }
  template <typename Event>
  void AddIfInside(const Event& event, ChunkBuilder& builder);
  KernelEvent KernelOf(const CUpti_ActivityKernel9& record);
  void AddWholeGraph(const CUpti_ActivityGraphTrace2& record, ChunkBuilder& builder);
  AllocationEvent AllocationOf(const CUpti_ActivityMemory3& record);
  CallEvent CallOf(const CUpti_ActivityAPI& record, const CallNames& names);
  void AddKernel(const KernelEvent& kernel, ChunkBuilder& builder);
  void AddSlice(const SliceRecord& slice, ChunkBuilder& builder);
  void AddUnlessOwn(CallEvent call, ChunkBuilder& builder);

  CudaAccess& cuda_;
  // While a buffer is decoded.
  const CorrelationSpans* inside_ = nullptr;
  const OwnWork* own_ = nullptr;
  uint64_t* unfinished_ = nullptr;

  CallVisitor complete_call_;
  GreenContexts green_contexts_;
  GraphAliases graph_aliases_;
  LaunchTally launches_;
  std::map<LaunchId, std::pair<std::string, LaunchShape>> remembered_;
  std::set<uint32_t> devices_;
};

// Returns false if the buffer ends in a record that CUPTI cannot step over.
bool VisitRecords(const CuptiLibrary& cupti, std::span<uint8_t> buffer,
                  const std::function<void(const CUpti_Activity&)>& visit);

// For a buffer that must be dropped unread.
uint64_t CountRecords(const CuptiLibrary& cupti, std::span<uint8_t> buffer);

}  // namespace klt::agent
