// Which pid and tid each event of a trace-event file gets. Perfetto drops a slice that crosses the
// end of another on its track, so such a one goes to a further track of the same row.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <queue>
#include <set>
#include <string>
#include <vector>

#include "viewer_cli/io/json_writer.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

struct ChromeTrack {
  uint32_t pid = 0;
  uint32_t tid = 0;
};

// Each track is named, by events of metadata, when it is first handed out: ask between events. The
// slices of each row must come in the order of their starts.
class ChromeTracks {
 public:
  ChromeTracks(const Trace& trace, JsonWriter& events);

  uint32_t PidOf(uint32_t process) const { return host_pids_[process]; }
  uint32_t PidOf(uint32_t process, uint32_t device);

  ChromeTrack OnStream(uint32_t stream, Interval time);
  ChromeTrack OwnTrack(uint32_t thread);
  // The thread's own track if the slice nests there.
  ChromeTrack OnThread(uint32_t thread, Interval time);
  ChromeTrack BesideThread(uint32_t thread, Interval time);
  // A row of the process that is no thread's.
  ChromeTrack OnRow(uint32_t process, const std::string& name, Interval time);
  // A row for each track of slices, beside its thread or its stream.
  ChromeTrack OnTrack(uint32_t track, Interval time);

 private:
  template <typename Value>
  using MinHeap = std::priority_queue<Value, std::vector<Value>, std::greater<>>;

  // Tracks on which no two slices overlap.
  struct Row {
    std::vector<ChromeTrack> tracks{};
    MinHeap<std::pair<int64_t, size_t>> busy_until{};
    MinHeap<size_t> free{};

    ChromeTrack Place(Interval time,
                      const std::function<ChromeTrack(const std::string& suffix)>& add_track);
  };

  struct ThreadTracks {
    std::optional<ChromeTrack> own{};
    std::vector<int64_t> open_ends{};
    Row beside{};
  };

  uint32_t AddProcess(uint32_t pid, const std::string& name, uint32_t place);
  ChromeTrack AddTrack(ChromeTrack wanted, const std::string& name, uint32_t place);
  void Describe(ChromeTrack track, const char* what, const char* key, const auto& value);
  std::string ThreadLabel(uint32_t thread) const;

  const Trace& trace_;
  JsonWriter& events_;
  std::vector<uint32_t> places_;  // Of each process in the order shown.
  std::vector<uint32_t> host_pids_;
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> device_pids_;
  std::set<uint32_t> used_pids_;
  std::set<std::pair<uint32_t, uint32_t>> used_tids_;
  uint32_t spare_id_;
  std::vector<Row> streams_;
  std::vector<ThreadTracks> threads_;
  std::vector<Row> slice_rows_;
  std::map<std::pair<uint32_t, std::string>, Row> other_rows_;
};

}  // namespace klt::viewer
