// A profiler plugin for NCCL 2.27 and later, which tells the agent the algorithm and the protocol
// of each collective. It asks only for events of the host: those of kernels and proxies would
// change how NCCL runs. Later releases of NCCL accept these two versions of the interface.
#include <bit>

#include "cupti_agent/nccl/plugin/event.h"
#include "cupti_agent/nccl/plugin/hooks.h"

extern "C" {
[[gnu::visibility("default")]] klt::agent::NcclHooks kernelight_nccl_hooks;
}

namespace klt::agent {
namespace {

constexpr int kCollectiveEvent = 2;

// The context is the communicator's id. All of these return NCCL's status of success.
int Init5(void** context, uint64_t id, int* events, const char* /*name*/, int /*nodes*/, int ranks,
          int rank, void* /*log*/) {
  *context = std::bit_cast<void*>(id);
  *events = kCollectiveEvent;
  if (kernelight_nccl_hooks.on_communicator != nullptr)
    kernelight_nccl_hooks.on_communicator(id, ranks, rank);
  return 0;
}

int Init4(void** context, int* events, const char* name, uint64_t id, int nodes, int ranks,
          int rank, void* log) {
  return Init5(context, id, events, name, nodes, ranks, rank, log);
}

int Start(void* context, void** handle, const NcclEvent* event) {
  *handle = nullptr;  // NCCL then says no more of the event.
  if (event->type == kCollectiveEvent && kernelight_nccl_hooks.on_choice != nullptr) {
    kernelight_nccl_hooks.on_choice(
        std::bit_cast<uint64_t>(context),
        {event->function, event->count, event->element_type, event->algorithm, event->protocol});
  }
  return 0;
}

int Ignore(void* /*handle*/) { return 0; }
int IgnoreState(void* /*handle*/, int /*state*/, void* /*details*/) { return 0; }

}  // namespace

template <typename Init>
struct NcclProfiler {
  const char* name = "Kernelight";
  Init* init;
  int (*start)(void*, void**, const NcclEvent*) = Start;
  int (*stop)(void*) = Ignore;
  int (*record_state)(void*, int, void*) = IgnoreState;
  int (*finalize)(void*) = Ignore;
};

// NOLINTBEGIN(readability-identifier-naming): NCCL looks these names up.
extern "C" {
[[gnu::visibility("default")]] NcclProfiler<decltype(Init4)> ncclProfiler_v4{.init = Init4};
[[gnu::visibility("default")]] NcclProfiler<decltype(Init5)> ncclProfiler_v5{.init = Init5};
}
// NOLINTEND(readability-identifier-naming)

}  // namespace klt::agent
