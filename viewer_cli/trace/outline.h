// The first of the loader's two passes: all that a trace says besides its columns of events. A
// definition may come after its use when a chunk was lost, so events wait for the second pass.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "viewer_cli/trace/chunk_reader.h"
#include "viewer_cli/trace/time_axis.h"
#include "viewer_cli/trace/trace.h"

namespace kernelight {
class Process;
}

namespace klt::viewer {

ProcessInfo InfoOf(const pb::Process& process);
FirstClock ClockOf(const pb::Chunk& chunk);
// Stands in if the chunks that describe the process were lost.
int64_t StartWithoutDescription(const pb::Chunk& chunk);

// What the second pass needs of one recording. Its index is that of its Process.
struct Recording {
  struct KernelDefinition {
    uint64_t name_id = 0;
    LaunchShape shape{};
    uint32_t whole_graph = 0;
    std::optional<uint32_t> index{};  // Into Trace::kernels, once it has been used.
  };
  struct NodeOrigin {
    uint64_t original = 0;
    uint64_t scope_id = 0;
    uint64_t python_frame_id = 0;
  };
  struct PythonFrameDefinition {
    uint64_t caller_id = 0;
    uint64_t file_id = 0;
    uint64_t function_id = 0;
    uint32_t line = 0;
    uint64_t module_path_id = 0;
    uint64_t module_class_id = 0;
    bool is_backward_node = false;
    uint32_t index = 0;  // Into Trace::python_frames, once it has been used.
  };
  using IdPairs = std::vector<std::pair<uint64_t, uint64_t>>;

  absl::flat_hash_set<uint64_t> sequences{};
  uint64_t last_sequence = 0;
  FirstClock first_clock{};
  int64_t shift_ns = 0;  // From the recording's clock to the trace's.
  absl::flat_hash_map<uint64_t, uint32_t> texts{};
  absl::flat_hash_map<uint64_t, KernelDefinition> kernels{};
  absl::flat_hash_map<uint64_t, uint32_t> metric_lists{};
  absl::flat_hash_map<uint32_t, Thread> named_threads{};
  std::map<StreamKey, std::string> stream_names{};
  // Indices of texts, by that of the domain and by the category.
  absl::flat_hash_map<std::pair<uint32_t, uint64_t>, uint32_t> category_names{};
  // By correlation and graph node.
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, uint32_t> code_variants{};
  absl::flat_hash_map<uint64_t, NodeOrigin> node_origins{};
  absl::flat_hash_map<uint64_t, IdPairs> scopes{};  // Names and domains.
  absl::flat_hash_map<uint64_t, uint32_t> modules{};
  absl::flat_hash_map<uint64_t, IdPairs> stacks{};        // Modules and addresses.
  absl::flat_hash_map<uint64_t, uint64_t> call_stacks{};  // By correlation.
  absl::flat_hash_map<uint64_t, PythonFrameDefinition> python_frames{};
  std::map<int64_t, int64_t> window_ends{};  // By start.
  absl::flat_hash_set<std::pair<std::string, std::string>> notices{};
  std::optional<Notice> interim_notice{};
  absl::flat_hash_set<uint64_t> profiled_launches{};  // Their correlations.
  uint64_t untimed_kernels = 0;
  uint64_t replayed_kernels = 0;
  // Samples, groups and passes are understood only beside all the work, whatever a filter keeps.
  bool needs_all_work = false;
};

class Outline {
 public:
  // Only the second pass needs the definitions, of which there can be one for each event.
  enum class Definitions { kKept, kSkipped };
  explicit Outline(Trace& trace, Definitions definitions = Definitions::kKept);

  struct ChunkOfProcess {
    uint32_t process = 0;
    ChunkPlace place{};
  };

  // Takes a chunk without its kernels, calls and ranges.
  void Add(const pb::Chunk& chunk, const SkimmedRows& skimmed, const ChunkPlace& place);
  // Puts all recordings on one axis: their own, or that of a job that they are a part of.
  void Finish();
  void Finish(const TimeAxis& axis);
  void AddProblems(std::vector<std::string>& problems) const;

  // In the order of the files, without second copies.
  const std::vector<ChunkOfProcess>& chunks() const { return chunks_; }
  Recording& recording(uint32_t process) { return recordings_[process]; }

  uint32_t InternText(const std::string& text);
  uint32_t TextOf(const Recording& recording, uint64_t id);
  // Stands for a text whose definition was in a lost chunk.
  uint32_t LostText() { return InternText("(name lost)"); }

 private:
  void AddAttachments(const pb::Chunk& chunk);
  void AddDefinitions(const pb::Chunk& chunk, Recording& recording);
  void AddContexts(const pb::Chunk& chunk, Recording& recording);

  Trace& trace_;
  const Definitions definitions_;
  std::vector<Recording> recordings_;
  std::vector<ChunkOfProcess> chunks_;
  absl::flat_hash_map<uint64_t, uint32_t> processes_;
  absl::flat_hash_set<uint64_t> attachments_;  // The sequences of chunks without a recording.
  absl::flat_hash_map<std::string, uint32_t> texts_;
  absl::flat_hash_map<std::pair<std::string, std::string>, uint32_t> modules_;
  bool has_cut_texts_ = false;
};

}  // namespace klt::viewer
