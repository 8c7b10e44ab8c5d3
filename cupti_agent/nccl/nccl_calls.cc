#include "cupti_agent/nccl/nccl_calls.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "cupti_agent/nccl/plugin_loader.h"
#include "cupti_agent/python/python_recorder.h"
#include "cupti_agent/writer/host.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {
namespace {

constexpr size_t kMostNodes = 200'000;
constexpr size_t kMostMethods = 4096;  // Of a communicator, whose sizes may never repeat.

// The entries of NCCL's payloads. The first is there from NCCL 2.25 on.
constexpr std::string_view kIdEntry = "NCCL communicator ID";
constexpr std::string_view kBytesEntry = "Message size [bytes]";

std::optional<uint64_t> Find(std::span<const Argument> payload, std::string_view name) {
  const auto found = std::ranges::find(payload, name, &Argument::name);
  return found != payload.end() ? std::optional(found->bits) : std::nullopt;
}

// 2 for "ncclBfloat16". NCCL has no name for some types of one byte.
uint64_t SizeOfType(const char* name) {
  return std::max(std::strtoul(name + std::strcspn(name, "123456789"), nullptr, 10) / 8, 1UL);
}

}  // namespace

NcclCalls& NcclCalls::Get() {
  static auto* const calls = [] {
    // The lock may have been held as the child was forked.
    pthread_atfork(nullptr, nullptr, [] { new (&Get()) NcclCalls; });
    return new NcclCalls;
  }();
  return *calls;
}

void NcclCalls::Attach(Recording recording) {
  const std::lock_guard lock(mutex_);
  recording_ = recording;
}

void NcclCalls::Enter(std::string_view function, std::span<const Argument> payload) {
  if (function.starts_with("nccl")) function.remove_prefix(4);
  if (function.starts_with("CommInit"))
    std::call_once(plugin_offer_, OfferNcclPlugin, NcclHooks{OnCommunicator, OnChoice});
  const std::lock_guard lock(mutex_);
  Caller& caller = callers_[pthread_self()];
  ++caller.open_ranges;
  if (function == "GroupStart") {
    ++caller.open_groups;
  } else if (function == "GroupEnd") {
    caller.open_groups = std::max(caller.open_groups - 1, 0);
  } else if (const std::optional<uint64_t> bytes = Find(payload, kBytesEntry)) {
    AddCall(function, *bytes, payload, caller);
  }
  if (caller.open_groups == 0 && !caller.grouped.empty()) HandOver(caller);
}

void NcclCalls::NoteResult(std::span<const Argument> payload) {
  // A communicator that is made in the background has no id yet. The plugin hears of it later.
  const uint64_t id = Find(payload, kIdEntry).value_or(0);
  const std::optional<uint64_t> ranks = Find(payload, "No. of ranks");
  const std::optional<uint64_t> rank = Find(payload, "Rank");
  if (id == 0) return;
  if (ranks && rank) OnCommunicator(id, static_cast<int>(*ranks), static_cast<int>(*rank));
  const auto devices = static_cast<int>(Find(payload, "No. of devices").value_or(0));
  for (int device = 0; device < devices; ++device) OnCommunicator(id, devices, device);
}

void NcclCalls::Leave() {
  const std::lock_guard lock(mutex_);
  const auto found = callers_.find(pthread_self());
  if (found == callers_.end() || --found->second.open_ranges > 0) return;
  if (found->second.open_groups == 0) callers_.erase(found);
}

void NcclCalls::OnCommunicator(uint64_t id, int ranks, int rank) noexcept {
  Guarded([&] {
    NcclCalls& calls = Get();
    const std::lock_guard lock(calls.mutex_);
    Communicator& communicator = calls.communicators_[id];
    communicator.ranks = ranks;
    communicator.own_ranks.insert(rank);
  });
}

// NCCL tells its choice just after the launch. For a graph that needs the network, and for launches
// queued behind one, it does so later and on another thread. Those go by the size alone.
void NcclCalls::OnChoice(uint64_t communicator, const NcclChoice& choice) noexcept {
  if (choice.function == nullptr || choice.type == nullptr || choice.algorithm == nullptr) return;
  Guarded([&] {
    const NcclMethod method{choice.algorithm, choice.protocol != nullptr ? choice.protocol : ""};
    NcclCalls& calls = Get();
    const std::lock_guard lock(calls.mutex_);
    auto& methods = calls.communicators_[communicator].methods;
    if (methods.size() == kMostMethods) methods.clear();
    methods[{choice.function, choice.count * SizeOfType(choice.type)}] = method;
    const auto caller = calls.callers_.find(pthread_self());
    if (caller == calls.callers_.end()) return;
    for (const auto& operation : caller->second.launching) {
      if (operation->communicator == communicator && operation->name == choice.function)
        operation->method = method;
    }
  });
}

void NcclCalls::AddCall(std::string_view name, uint64_t bytes, std::span<const Argument> payload,
                        Caller& caller) {
  NcclOperation call{.name = std::string(name),
                     .communicator = Find(payload, kIdEntry),
                     .peer = Find(payload, "Peer rank"),
                     .first_bytes = bytes};
  if (call.communicator) {
    Communicator& communicator = communicators_[*call.communicator];
    const uint64_t earlier = communicator.calls[{call.name, call.peer}]++;
    call.ranks = communicator.ranks;
    if (communicator.own_ranks.size() == 1) call.rank = *communicator.own_ranks.begin();
    if (communicator.own_ranks.size() <= 1) call.sequence = earlier;
  }
  const auto same = std::ranges::find_if(caller.grouped, [&](const auto& each) {
    return each->name == name && each->communicator == call.communicator;
  });
  NcclOperation& operation =
      same != caller.grouped.end()
          ? **same
          : *caller.grouped.emplace_back(std::make_shared<NcclOperation>(call));
  // Only an all-to-all sends to its own rank, so that call tells which all-to-all it is.
  if (call.peer && call.peer == call.rank) {
    operation.peer = call.peer;
    operation.sequence = call.sequence;
  }
  ++operation.calls;
  operation.bytes += bytes;
}

void NcclCalls::HandOver(Caller& caller) {
  caller.launching = std::exchange(caller.grouped, {});
  // NCCL launches a kernel for each communicator, in this order.
  std::ranges::stable_sort(caller.launching, {}, &NcclOperation::communicator);
  for (const auto& operation : caller.launching) {
    // A thread that drives several GPUs makes each call once for each of them.
    const size_t gpus =
        operation->communicator ? communicators_[*operation->communicator].own_ranks.size() : 0;
    if (gpus < 2 || operation->calls % gpus != 0) continue;
    operation->calls /= gpus;
    operation->bytes /= gpus;
  }
  if (recording_.writer == nullptr || *recording_.is_paused) return;
  Post(caller.launching,
       {CurrentThreadId(), NowNs(),
        recording_.python != nullptr ? recording_.python->StackOfThisThread() : nullptr});
}

// CUPTI 13.0 calls every new node a kernel, so NCCL's events and host functions get them too.
void NcclCalls::AddCapturedNode(uint64_t node) {
  const std::lock_guard lock(mutex_);
  const auto caller = callers_.find(pthread_self());
  if (caller != callers_.end() && !caller->second.launching.empty())
    AddNode(node, caller->second.launching);
}

void NcclCalls::CopyNode(uint64_t original, uint64_t copy) {
  const std::lock_guard lock(mutex_);
  if (const auto found = nodes_.find(original); found != nodes_.end()) AddNode(copy, found->second);
}

// Outside capture windows too: a job builds its graphs first.
void NcclCalls::AddNode(uint64_t node, const Operations& operations) {
  if (recording_.writer != nullptr) Post(operations, {CurrentThreadId(), NowNs(), nullptr, node});
  nodes_[node] = operations;
  if (nodes_.size() > kMostNodes) nodes_.erase(nodes_.begin());
}

void NcclCalls::Post(const Operations& operations, const NcclEntry& entry) {
  recording_.writer->Post([this, operations, entry](ChunkBuilder& builder) {
    for (const auto& shared : operations) {
      std::unique_lock lock(mutex_);
      NcclOperation operation = *shared;
      if (operation.communicator && operation.method.algorithm.empty()) {
        const auto& methods = communicators_[*operation.communicator].methods;
        const auto known = methods.find({operation.name, operation.first_bytes});
        if (known != methods.end()) operation.method = known->second;
      }
      lock.unlock();
      WriteOperation(operation, entry, builder);
    }
  });
}

}  // namespace klt::agent
