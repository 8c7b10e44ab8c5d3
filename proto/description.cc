#include "proto/description.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "proto/definition_table.h"
#include "proto/fields.h"

namespace klt {
namespace {

using protozero::pbf_writer;

constexpr size_t kMaxThreadNames = 4096;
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
}

}  // namespace

void Description::SetProcess(ProcessInfo process) { process_ = {.value = std::move(process)}; }

void Description::SetDevice(DeviceInfo device) {
  Recurring<DeviceInfo>& entry = devices_[device.index];
  if (device.chip.empty()) device.chip = entry.value.chip;
  entry = {.value = std::move(device)};
}

void Description::SetChip(uint32_t device, std::string chip) {
  DeviceInfo info = devices_[device].value;
  info.index = device;
  info.chip = std::move(chip);
  SetDevice(std::move(info));
}

void Description::NameThread(uint32_t thread, std::string name, std::optional<int32_t> priority) {
  // A program that keeps starting threads must not grow this table. What was written stays valid.
  if (thread_names_.size() >= kMaxThreadNames) {
    std::erase_if(thread_names_, [](const auto& entry) { return entry.second.copies_owed == 0; });
  }
  thread_names_[thread] = {.value = {std::move(name), priority}};
}

void Description::AddNotice(Notice notice) {
  const bool known = std::any_of(notices_.begin(), notices_.end(),
                                 [&](const auto& entry) { return entry.value == notice; });
  if (!known && notices_.size() < kMaxNotices) notices_.push_back({.value = std::move(notice)});
}

void Description::CountLoss(const LossKind& kind, uint64_t count) {
  if (count > 0) losses_[kind.name] += count;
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
  for (auto& notice : notices_) {
    if (!notice.TakeTurn(everything)) continue;
    pbf_writer message(fields, field::chunk::kNotice);
    message.add_bytes(field::notice::kCode, notice.value.code);
    message.add_bytes(field::notice::kMessage, notice.value.message);
  }
  for (const auto& [name, count] : losses_) {
    pbf_writer message(fields, field::chunk::kLoss);
    message.add_bytes(field::loss::kName, name.data(), name.size());
    message.add_uint64(field::loss::kCount, count);
  }
}

}  // namespace klt
