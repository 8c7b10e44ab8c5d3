#include "proto/description.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "proto/columns.h"
#include "proto/definition_table.h"
#include "proto/fields.h"

namespace klt {
namespace {

using protozero::pbf_writer;

constexpr size_t kMaxNames = 4096;  // Of threads, of streams and of categories.
constexpr size_t kMaxLabelBytes = 1024;
constexpr size_t kMaxWindows = 4096;
constexpr size_t kMaxNotices = 64;
constexpr uint32_t kMapKeyField = 1;
constexpr uint32_t kMapValueField = 2;

void WriteProcess(pbf_writer& chunk, const ProcessInfo& process) {
  namespace f = field::process;
  pbf_writer message(chunk, field::chunk::kProcess);
  message.add_uint32(f::kPid, process.pid);
  message.add_uint32(f::kParentPid, process.parent_pid);
  message.add_bytes(f::kHost, process.host);
  message.add_fixed64(f::kClockDomain, process.clock_domain);
  for (const std::string& argument : process.arguments) message.add_bytes(f::kArgument, argument);
  for (const std::string& entry : process.environment) message.add_bytes(f::kEnvironment, entry);
  message.add_bytes(f::kOptions, process.options);
  message.add_bytes(f::kProducer, process.producer);
  message.add_int64(f::kStartNs, process.start_ns);
  message.add_uint32(f::kCuptiVersion, process.cupti_version);
  message.add_uint32(f::kDriverVersion, process.driver_version);
  if (process.has_windows) message.add_bool(f::kHasWindows, true);
}

void WriteTopology(pbf_writer& device, const Topology& topology) {
  namespace f = field::topology;
  pbf_writer message(device, field::device::kTopology);
  message.add_bytes(f::kPciAddress, topology.pci_address);
  if (topology.numa_node) message.add_uint32(f::kNumaNode, *topology.numa_node);
  message.add_bytes(f::kLocalCpus, topology.local_cpus);
  message.add_bytes(f::kAllowedCpus, topology.allowed_cpus);
  if (!topology.link_peers) return;
  message.add_bool(f::kKnowsLinks, true);
  for (const auto& [index, peer] : *topology.link_peers) {
    pbf_writer link(message, f::kLink);
    link.add_uint32(field::link::kIndex, index);
    link.add_bytes(field::link::kPeer, peer);
  }
}

void WriteDevice(pbf_writer& chunk, const DeviceInfo& device) {
  namespace f = field::device;
  pbf_writer message(chunk, field::chunk::kDevice);
  message.add_uint32(f::kIndex, device.index);
  message.add_bytes(f::kName, device.name);
  message.add_bytes(f::kChip, device.chip);
  message.add_uint64(f::kMemoryBytes, device.memory_bytes);
  for (const auto& [key, value] : device.attributes) {
    pbf_writer entry(message, f::kAttribute);
    entry.add_uint32(kMapKeyField, key);
    entry.add_int64(kMapValueField, value);
  }
  if (device.topology) WriteTopology(message, *device.topology);
}

void WriteNotice(pbf_writer& chunk, uint32_t chunk_field, const Notice& notice) {
  pbf_writer message(chunk, chunk_field);
  message.add_bytes(field::notice::kCode, notice.code);
  message.add_bytes(field::notice::kMessage, notice.message);
}

constexpr auto kIsWritten = [](const auto& entry) { return entry.second.copies_owed == 0; };

// A program that keeps starting threads or windows must not grow these tables. What was written
// stays valid.
template <typename Table>
void ForgetWrittenIfFull(Table& table, size_t limit) {
  if (table.size() >= limit) std::erase_if(table, kIsWritten);
}

}  // namespace

void Description::SetProcess(ProcessInfo process) { process_ = {.value = std::move(process)}; }

void Description::SetDevice(DeviceInfo device) {
  Recurring<DeviceInfo>& entry = devices_[device.index];
  if (device.chip.empty()) device.chip = entry.value.chip;
  if (!device.topology) device.topology = entry.value.topology;
  entry = {.value = std::move(device)};
}

void Description::SetChip(uint32_t device, std::string chip, std::optional<Topology> topology) {
  DeviceInfo info = devices_[device].value;
  info.index = device;
  info.chip = std::move(chip);
  info.topology = std::move(topology);
  SetDevice(std::move(info));
}

void Description::NameThread(uint32_t thread, std::string name, std::optional<int32_t> priority) {
  ForgetWrittenIfFull(thread_names_, kMaxNames);
  thread_names_[thread] = {.value = {std::move(name), priority}};
}

void Description::NameStream(const StreamKey& stream, std::string_view name) {
  ForgetWrittenIfFull(stream_names_, kMaxNames);
  stream_names_[stream] = {.value = std::string(name.substr(0, kMaxLabelBytes))};
}

void Description::NameCategory(std::string domain, uint32_t category, std::string_view name) {
  ForgetWrittenIfFull(category_names_, kMaxNames);
  category_names_[{std::move(domain), category}] = {
      .value = std::string(name.substr(0, kMaxLabelBytes))};
}

void Description::AddNotice(Notice notice) {
  const bool known = std::any_of(notices_.begin(), notices_.end(),
                                 [&](const auto& entry) { return entry.value == notice; });
  if (!known && notices_.size() < kMaxNotices) notices_.push_back({.value = std::move(notice)});
}

void Description::SetInterimNotice(std::optional<Notice> notice) {
  if (notice != interim_notice_) has_new_interim_notice_ = true;
  interim_notice_ = std::move(notice);
}

void Description::SetWindow(Interval window) {
  if (window_ends_.size() % kMaxWindows == 0) ForgetWrittenIfFull(window_ends_, kMaxWindows);
  Recurring<int64_t>& end = window_ends_[window.start_ns];
  end = {.value = std::max(end.value, window.end_ns)};
}

void Description::CountLoss(const LossKind& kind, uint64_t count) {
  if (count == 0) return;
  losses_[kind.name] += count;
  has_new_losses_ = true;
}

bool Description::HasNews() const {
  const auto is_written = [](const auto& table) {
    return std::all_of(table.begin(), table.end(), kIsWritten);
  };
  if (has_new_interim_notice_) return true;
  return has_new_losses_ || process_.copies_owed > 0 || !is_written(devices_) ||
         !is_written(thread_names_) || !is_written(stream_names_) || !is_written(category_names_) ||
         !is_written(window_ends_) || (!notices_.empty() && notices_.back().copies_owed > 0);
}

void Description::AppendTo(std::string& chunk, uint64_t sequence) {
  pbf_writer fields(chunk);
  const bool everything = sequence % kRepeatEveryChunks == 0;
  if (process_.TakeTurn(everything)) WriteProcess(fields, process_.value);
  for (auto& [index, device] : devices_) {
    if (device.TakeTurn(everything)) WriteDevice(fields, device.value);
  }
  for (auto& [thread, name] : thread_names_) {
    if (!name.TakeTurn(everything) || name.value.text.empty()) continue;
    pbf_writer message(fields, field::chunk::kThreadName);
    message.add_uint32(field::thread_name::kThread, thread);
    message.add_bytes(field::thread_name::kName, name.value.text);
    if (name.value.priority) message.add_int32(field::thread_name::kPriority, *name.value.priority);
  }
  for (auto& [stream, name] : stream_names_) {
    if (!name.TakeTurn(everything)) continue;
    pbf_writer message(fields, field::chunk::kStreamName);
    WriteStream(message, field::stream_name::kStream, stream);
    message.add_bytes(field::stream_name::kName, name.value);
  }
  for (auto& [key, name] : category_names_) {
    if (!name.TakeTurn(everything)) continue;
    pbf_writer message(fields, field::chunk::kCategoryName);
    message.add_bytes(field::category_name::kDomain, key.first);
    message.add_uint32(field::category_name::kCategory, key.second);
    message.add_bytes(field::category_name::kName, name.value);
  }
  for (auto& notice : notices_) {
    if (notice.TakeTurn(everything)) WriteNotice(fields, field::chunk::kNotice, notice.value);
  }
  has_new_interim_notice_ = false;
  if (interim_notice_) WriteNotice(fields, field::chunk::kInterimNotice, *interim_notice_);
  for (auto& [start_ns, end] : window_ends_) {
    if (!end.TakeTurn(everything)) continue;
    pbf_writer message(fields, field::chunk::kWindow);
    message.add_int64(field::window::kStartNs, start_ns);
    message.add_int64(field::window::kEndNs, end.value);
  }
  has_new_losses_ = false;
  for (const auto& [name, count] : losses_) {
    pbf_writer message(fields, field::chunk::kLoss);
    message.add_bytes(field::loss::kName, name.data(), name.size());
    message.add_uint64(field::loss::kCount, count);
  }
}

}  // namespace klt
