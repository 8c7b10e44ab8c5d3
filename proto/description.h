#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/events.h"
#include "proto/notices.h"

namespace klt {

// The parts of a chunk that describe the recording rather than an event. Each is written in the two
// chunks after it changed, and now and then after that.
class Description {
 public:
  const ProcessInfo& process() const { return process_.value; }
  void SetProcess(ProcessInfo process);
  // Keeps a chip name and a topology that were set before.
  void SetDevice(DeviceInfo device);
  void SetChip(uint32_t device, std::string chip, std::optional<Topology> topology = {});
  void NameThread(uint32_t thread, std::string name, std::optional<int32_t> priority = {});
  bool IsNamed(uint32_t thread) const { return thread_names_.contains(thread); }
  void NameStream(const StreamKey& stream, std::string_view name);
  void NameCategory(std::string domain, uint32_t category, std::string_view name);
  void AddNotice(Notice notice);
  // Readers see it only if the recording ends before it is replaced.
  void SetInterimNotice(std::optional<Notice> notice);
  // An open window ends at 0. Give the same start again to end it.
  void SetWindow(Interval window);
  void CountLoss(const LossKind& kind, uint64_t count);
  const std::map<std::string_view, uint64_t>& losses() const { return losses_; }

  bool HasNews() const;
  // Appends the fields that the chunk numbered `sequence` must carry.
  void AppendTo(std::string& chunk, uint64_t sequence);

 private:
  struct ThreadName {
    std::string text;
    std::optional<int32_t> priority;
  };

  template <typename Value>
  struct Recurring {
    Value value{};
    int copies_owed = 2;

    bool TakeTurn(bool everything) {
      if (copies_owed == 0) return everything;
      --copies_owed;
      return true;
    }
  };

  Recurring<ProcessInfo> process_;
  std::map<uint32_t, Recurring<DeviceInfo>> devices_;
  std::map<uint32_t, Recurring<ThreadName>> thread_names_;
  std::map<StreamKey, Recurring<std::string>> stream_names_;
  std::map<std::pair<std::string, uint32_t>, Recurring<std::string>> category_names_;
  std::vector<Recurring<Notice>> notices_;
  std::optional<Notice> interim_notice_;
  bool has_new_interim_notice_ = false;
  std::map<int64_t, Recurring<int64_t>> window_ends_;  // By start.
  std::map<std::string_view, uint64_t> losses_;
  bool has_new_losses_ = false;
};

}  // namespace klt
