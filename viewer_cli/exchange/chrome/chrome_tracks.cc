#include "viewer_cli/exchange/chrome/chrome_tracks.h"

#include <absl/strings/str_cat.h>

#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

// Linux has no pid or tid from here on.
constexpr uint32_t kFirstSpareId = 1 << 22;

}  // namespace

ChromeTracks::ChromeTracks(const Trace& trace, JsonWriter& events)
    : trace_(trace),
      events_(events),
      places_(trace.processes.size()),
      host_pids_(trace.processes.size()),
      spare_id_(kFirstSpareId),
      streams_(trace.streams.size()),
      threads_(trace.threads.size()),
      slice_rows_(trace.tracks.size()) {
  uint32_t place = 0;
  for (const uint32_t index : ProcessesInOrder(trace)) {
    const Process& process = trace.processes[index];
    const std::string program = process.info.arguments.empty() ? "" : process.info.arguments[0];
    places_[index] = 2 * place++;
    host_pids_[index] = AddProcess(process.info.pid,
                                   absl::StrCat(ProcessLabel(process), program.empty() ? "" : " ",
                                                program.substr(program.rfind('/') + 1)),
                                   places_[index]);
  }
}

void ChromeTracks::Describe(ChromeTrack track, const char* what, const char* key,
                            const auto& value) {
  events_.BeginObject().Add("ph", "M").Add("name", what).Add("pid", track.pid);
  events_.Add("tid", track.tid).Key("args").BeginObject().Add(key, value).End().End();
}

uint32_t ChromeTracks::AddProcess(uint32_t pid, const std::string& name, uint32_t place) {
  while (!used_pids_.insert(pid).second) pid = spare_id_++;
  Describe({pid}, "process_name", "name", name);
  Describe({pid}, "process_sort_index", "sort_index", place);
  return pid;
}

ChromeTrack ChromeTracks::AddTrack(ChromeTrack wanted, const std::string& name, uint32_t place) {
  while (!used_tids_.emplace(wanted.pid, wanted.tid).second) wanted.tid = spare_id_++;
  Describe(wanted, "thread_name", "name", name);
  Describe(wanted, "thread_sort_index", "sort_index", place);
  return wanted;
}

// As in PyTorch's files, a GPU is a process whose pid is its ordinal.
uint32_t ChromeTracks::PidOf(uint32_t process, uint32_t device) {
  const auto [entry, is_new] = device_pids_.try_emplace({process, device});
  if (is_new) {
    const Process& owner = trace_.processes[process];
    std::string name = absl::StrCat("GPU ", device);
    if (const auto found = owner.devices.find(device); found != owner.devices.end()) {
      absl::StrAppend(&name, " ", found->second.name);
    }
    if (trace_.processes.size() > 1) absl::StrAppend(&name, ", ", ProcessLabel(owner));
    entry->second = AddProcess(device, name, places_[process] + 1);
  }
  return entry->second;
}

ChromeTrack ChromeTracks::Row::Place(
    Interval time, const std::function<ChromeTrack(const std::string& suffix)>& add_track) {
  for (; !busy_until.empty() && busy_until.top().first <= time.start_ns; busy_until.pop()) {
    free.push(busy_until.top().second);
  }
  if (free.empty()) {
    free.push(tracks.size());
    tracks.push_back(add_track(tracks.empty() ? "" : absl::StrCat(" (", tracks.size() + 1, ")")));
  }
  const size_t index = free.top();
  free.pop();
  busy_until.emplace(time.end_ns, index);
  return tracks[index];
}

ChromeTrack ChromeTracks::OnStream(uint32_t stream, Interval time) {
  return streams_[stream].Place(time, [this, stream](const std::string& suffix) {
    const auto& [process, key, name] = trace_.streams[stream];
    return AddTrack({PidOf(process, key.device), suffix.empty() ? key.id : spare_id_++},
                    absl::StrCat("stream ", key.id, name.empty() ? "" : " (" + name + ")", suffix),
                    key.id);
  });
}

std::string ChromeTracks::ThreadLabel(uint32_t thread) const {
  const Thread& named = trace_.threads[thread];
  return absl::StrCat("thread ", named.id, named.name.empty() ? "" : " (" + named.name + ")");
}

ChromeTrack ChromeTracks::OwnTrack(uint32_t thread) {
  std::optional<ChromeTrack>& own = threads_[thread].own;
  const Thread& named = trace_.threads[thread];
  if (!own) own = AddTrack({PidOf(named.process), named.id}, ThreadLabel(thread), named.id);
  return *own;
}

ChromeTrack ChromeTracks::OnThread(uint32_t thread, Interval time) {
  std::vector<int64_t>& open_ends = threads_[thread].open_ends;
  while (!open_ends.empty() && open_ends.back() <= time.start_ns) open_ends.pop_back();
  if (!open_ends.empty() && open_ends.back() < time.end_ns) return BesideThread(thread, time);
  open_ends.push_back(time.end_ns);
  return OwnTrack(thread);
}

ChromeTrack ChromeTracks::BesideThread(uint32_t thread, Interval time) {
  return threads_[thread].beside.Place(time, [this, thread](const std::string& suffix) {
    const Thread& named = trace_.threads[thread];
    return AddTrack({PidOf(named.process), spare_id_++},
                    absl::StrCat(ThreadLabel(thread), ", overlapping", suffix), named.id);
  });
}

ChromeTrack ChromeTracks::OnRow(uint32_t process, const std::string& name, Interval time) {
  return other_rows_[{process, name}].Place(time, [&](const std::string& suffix) {
    return AddTrack({PidOf(process), spare_id_++}, name + suffix, kFirstSpareId);
  });
}

ChromeTrack ChromeTracks::OnTrack(uint32_t track, Interval time) {
  return slice_rows_[track].Place(time, [this, track](const std::string& suffix) {
    const Track& own = trace_.tracks[track];
    const std::string kind = trace_.texts[own.kind] + suffix;
    const ChromeTrack wanted{own.device ? PidOf(own.process, *own.device) : PidOf(own.process),
                             spare_id_++};
    if (own.owner == TrackOwner::kDevice) return AddTrack(wanted, kind, kFirstSpareId);
    if (own.owner == TrackOwner::kThread) {
      return AddTrack(wanted, ThreadLabel(own.thread) + ", " + kind, trace_.threads[own.thread].id);
    }
    const Stream& stream = trace_.streams[own.stream];
    return AddTrack(wanted, StreamLabel(stream) + ", " + kind, stream.key.id);
  });
}

}  // namespace klt::viewer
