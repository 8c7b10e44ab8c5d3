#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "proto/definition_table.h"
#include "proto/description.h"
#include "proto/events.h"

namespace klt {

// Longer names are cut, so that no event can push a chunk past the format's limit.
inline constexpr size_t kMaxTextBytes = size_t{1} << 20;

// Turns the events of one recording into framed chunks. Not thread-safe.
class ChunkBuilder {
 public:
  struct Output {
    std::function<ClockSnapshot()> read_clock;
    std::function<void(std::string_view framed_chunk)> write;
  };

  ChunkBuilder(uint64_t recording_id, uint64_t run_id, Output output);
  ~ChunkBuilder();

  Description& description() { return description_; }

  // Each of these first writes the chunk in hand if it is full.
  void Add(const KernelEvent& event);
  void Add(const TransferEvent& event);
  void Add(const SyncEvent& event);
  void Add(const CallEvent& event);
  void Add(const RangeEvent& event);
  void Add(const SliceEvent& event);
  void Add(const SpanEvent& event);
  void Add(const CountersEvent& event);
  void Add(const DeviceSamples& event);
  void Add(const AllocationEvent& event);
  void Add(const GraphNodeEvent& event);
  void Add(const CallStackEvent& event);
  void AddInstructions(uint64_t correlation, const InstructionValues& function,
                       uint64_t graph_node = 0);
  void AddCubin(uint64_t id, std::string_view cubin);
  void AddCodeVariant(uint64_t correlation, uint32_t variant, uint64_t graph_node = 0);

  // Readers use the open ranges of one chunk only, so add them all right before a Flush. Returns
  // false for a range that no longer fits.
  bool AddOpenRange(const RangeEvent& event);
  // For when that Flush is called off.
  void DropOpenRanges();

  // Whether a chunk written now would hold an event, or a description that is not in the file.
  bool HasNews() const;

  // Writes the chunk in hand, even if it has no events.
  void Flush();
  // The same, and marks it as the recording's last unless the file lacks some of the recording.
  void Finish(bool is_complete = true);

  // How many events and other records have been added. Open ranges count once they are final.
  uint64_t records() const { return records_; }
  // For a file that takes no more: from now on records are only counted, and no chunk is written.
  void DiscardEvents() { discards_events_ = true; }
  // Writes the description alone, as the chunk after the first `chunks_in_file`.
  void FinishAfterDiscarding(uint64_t chunks_in_file, bool is_complete);

 private:
  struct Pending;

  void BeginEvent(Interval time, size_t arguments = 0);
  uint64_t TextId(std::string_view text);
  uint64_t KernelId(const KernelEvent& event);
  uint64_t MetricListId(const std::vector<MetricInfo>& metrics);
  uint64_t ScopeId(const std::vector<ScopeRange>& scope);
  uint64_t ModuleId(const ModuleInfo* module);
  uint64_t StackId(std::span<const StackFrame> frames);
  uint64_t PythonFrameId(const PythonStack& stack);
  uint64_t DefinitionId(DefinitionTable& table, uint32_t chunk_field, const std::string& fields);
  void WriteChunk(bool last);

  const uint64_t recording_id_;
  const uint64_t run_id_;
  const Output output_;
  uint64_t sequence_ = 0;
  uint64_t records_ = 0;
  bool discards_events_ = false;
  Description description_;
  DefinitionTable texts_;
  DefinitionTable kernels_;
  DefinitionTable metric_lists_;
  DefinitionTable scopes_;
  DefinitionTable modules_;
  DefinitionTable stacks_;
  DefinitionTable python_frames_;
  std::unique_ptr<Pending> pending_;
  std::string scratch_;
};

}  // namespace klt
