// Scenarios that end, fork, hang or run long. Those that record themselves load the library that
// AGENT names, and take its options from RECORD_OPTIONS.
#include <cupti_activity.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <fstream>
#include <thread>

#include "cupti_agent/include/kernelight/kernelight.h"
#include "tests/gpu/scenario.h"

// By the wall clock, so that it ends in time however the GPU is shared.
__global__ void hang([[maybe_unused]] long long milliseconds) {
#ifdef __CUDA_ARCH__
  long long start_ns = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start_ns));
  for (long long now_ns = start_ns; now_ns - start_ns < milliseconds * 1'000'000;) {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now_ns));
  }
#endif
}

__global__ void store(int* place) { *place = 1; }

namespace scenario {
namespace {

using std::chrono::milliseconds;
using std::this_thread::sleep_for;

constexpr int kStatus = 7;  // Of those that choose their own.
constexpr int kNodes = 1000;

bool Increment(int count) {
  int* counter = NewCounter();
  for (int i = 0; i < count; ++i) increment<<<1, 1>>>(counter);
  const bool holds = Holds(counter, count);
  std::fflush(stdout);
  return holds;
}

// What has finished two seconds before any end must be in the trace.
bool WorkAndWait() {
  const bool holds = Increment(50);
  sleep_for(milliseconds(2000));
  return holds;
}

bool ExitOnAThread(int) {
  if (Increment(50)) std::thread([] { std::exit(kStatus); }).join();
  return false;
}

bool ExitAtOnce(int) { _exit(WorkAndWait() ? kStatus : 1); }

bool Signal(int signal) { return WorkAndWait() && kill(getpid(), signal) == 0 && pause() == 0; }

bool ExitInHandler(int signal) {
  std::signal(signal, [](int) { std::exit(kStatus); });
  return Increment(50) && std::raise(signal) == 0 && pause() == 0;
}

bool Fault(int) {
  if (!WorkAndWait()) return false;
  store<<<1, 1>>>(nullptr);
  std::exit(cudaDeviceSynchronize() == cudaErrorIllegalAddress ? kStatus : 1);
}

// Ten kernels share a buffer with one that outlasts the process.
bool HangAndBeKilled(int seconds) {
  int* counter = NewCounter();
  hang<<<1, 1>>>(0);  // Loading it later would wait for the others.
  for (int i = 0; i < 10; ++i) increment<<<1, 1>>>(counter);
  hang<<<1, 1>>>((seconds + 2) * 1000);
  increment<<<1, 1>>>(counter);
  sleep_for(milliseconds(seconds * 1000));
  return std::raise(SIGKILL) == 0;
}

template <typename Body>
bool InChild(Body body) {
  const pid_t child = fork();
  if (child == 0) std::exit(body() ? 0 : 1);
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

bool Exec() { return execl("/proc/self/exe", "scenarios", "increment", "3", nullptr) == 0; }

// The parent launches 1 + 4 kernels, a child that was forked first 2, and one that calls exec 3.
bool Forks(int) {
  const workload::Range range("parent");
  return InChild([] { return Increment(2); }) && Increment(1) && InChild([] { return true; }) &&
         InChild(Exec) && Increment(4);
}

bool LaunchAndRun(int count) { return Increment(count) && std::system("eval $COMMAND") == 0; }

// CUDA would not survive this, so it starts afterwards.
bool Daemon(int count) {
  const workload::Range range("daemon");
  closefrom(STDERR_FILENO + 1);
  return chdir("/") == 0 && Increment(count);
}

class LoadedAgent {
 public:
  LoadedAgent() : handle_(dlopen(std::getenv("AGENT"), RTLD_NOW)) {}
  ~LoadedAgent() { dlclose(handle_); }
  LoadedAgent(const LoadedAgent&) = delete;
  LoadedAgent& operator=(const LoadedAgent&) = delete;

  bool Start() const {
    return Explain(Find<decltype(kernelight_start)>("kernelight_start")(getenv("RECORD_OPTIONS")));
  }
  bool Stop() const { return Explain(Find<decltype(kernelight_stop)>("kernelight_stop")()); }

 private:
  template <typename Function>
  Function* Find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(handle_, name));
  }
  bool Explain(kernelight_status status) const {
    if (status == KERNELIGHT_OK) return true;
    std::puts(Find<decltype(kernelight_last_error)>("kernelight_last_error")());
    return false;
  }

  void* handle_;
};

// It goes on if it cannot record.
bool Unload(int count) {
  {
    const LoadedAgent agent;
    const bool records = agent.Start();
    if (!Increment(count) || (records && !agent.Stop())) return false;
  }
  return Increment(count);
}

// Threads that launch without pause keep a lock of the driver's from any call that makes a stream,
// allocates or launches on the default stream. So they rest until all that is done.
std::atomic<bool> threads_rest = true;

// Returns once all eight have launched, and rest. They never end, and heed no error, since CUDA
// shuts down under them. With `waits_every` 0 they never wait for their kernels.
void StartEightThreads(int waits_every = 50) {
  static std::atomic<int> launching = 0;
  for (int thread = 0; thread < 8; ++thread) {
    std::thread([waits_every, stream = NewStream()] {
      empty<<<2, 1, 0, stream>>>();
      ++launching;
      for (int i = 1;; ++i) {
        while (threads_rest) std::this_thread::yield();
        empty<<<2, 1, 0, stream>>>();
        if (waits_every != 0 && i % waits_every == 0) cudaStreamSynchronize(stream);
      }
    }).detach();
  }
  while (launching < 8) std::this_thread::yield();
}

bool ExitUnderThreads(int delay_ms) {
  StartEightThreads();
  threads_rest = false;
  sleep_for(milliseconds(delay_ms));
  return true;
}

// The threads make no call while the agent ends, as if they waited for a core, and then go on.
bool ExitUnderDelayedThreads(int delay_ms) {
  std::atexit([] {
    threads_rest = false;
    sleep_for(milliseconds(10));
  });
  ExitUnderThreads(delay_ms);
  threads_rest = true;
  return true;
}

// The other thread's first launch has the counters set up, which takes some tenths of a second.
bool ExitWhileStarting(int delay_ms) {
  std::thread([stream = NewStream()] {
    while (true) {
      empty<<<2, 1, 0, stream>>>();
      cudaStreamSynchronize(stream);
    }
  }).detach();
  sleep_for(milliseconds(delay_ms));
  return true;
}

// If the main thread is stuck for that long, prints where, and ends the process.
void SetWatchdog(unsigned seconds) {
  std::signal(SIGALRM, [](int) {
    std::array<void*, 64> frames{};
    backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), STDERR_FILENO);
    _exit(1);
  });
  alarm(seconds);
}

// A start that busy threads keep out must fail in time, and work once they have paused.
bool StartInSpiteOfThreads(const LoadedAgent& agent) {
  SetWatchdog(8);  // Shorter than the time that a stop waits for a record.
  if (agent.Start()) return true;
  SetWatchdog(8);
  threads_rest = true;
  sleep_for(milliseconds(1000));
  threads_rest = false;
  sleep_for(milliseconds(10));
  return agent.Start();
}

// Each recording has one increment, and none has those between them.
bool CyclesBeside(int count, void (*start_threads)()) {
  const LoadedAgent agent;
  int* counter = NewCounter();
  cudaStream_t stream = NewStream();
  increment<<<1, 1, 0, stream>>>(counter);  // Loads it.
  start_threads();
  threads_rest = false;
  sleep_for(milliseconds(50));
  for (int i = 0; i < count; ++i) {
    if (!StartInSpiteOfThreads(agent)) return false;
    increment<<<1, 1, 0, stream>>>(counter);
    sleep_for(milliseconds(2));
    if (!agent.Stop()) return false;
    increment<<<2, 1, 0, stream>>>(counter);
  }
  threads_rest = true;
  return Holds(counter, 3 * count + 1);
}

bool Cycles(int count) {
  return CyclesBeside(count, [] {});
}

// Each start and each stop comes while they launch.
bool CyclesUnderThreads(int count) {
  return CyclesBeside(count, [] { StartEightThreads(/*waits_every=*/0); });
}

// If the start fails, the process ends with CUPTI still waiting to attach.
bool ExitAfterStartUnderThreads(int) {
  const LoadedAgent agent;
  StartEightThreads(/*waits_every=*/0);
  threads_rest = false;
  sleep_for(milliseconds(50));
  SetWatchdog(14);
  agent.Start();
  return true;
}

// kNodes kernels in four branches, a copy and a memset.
cudaGraphExec_t NewGraph(int* counter) {
  cudaStream_t stream = NewStream();
  int* scratch = workload::AllocateOnDevice<int>(2);
  cudaEvent_t event = nullptr;
  Check(cudaEventCreate(&event), "make an event");
  const auto branches = {NewStream(), NewStream(), NewStream(), NewStream()};
  Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "begin a capture");
  cudaMemsetAsync(scratch, 0, sizeof(int), stream);
  cudaMemcpyAsync(scratch + 1, scratch, sizeof(int), cudaMemcpyDefault, stream);
  cudaEventRecord(event, stream);
  for (cudaStream_t branch : branches) cudaStreamWaitEvent(branch, event);
  for (cudaStream_t branch : branches) {
    for (int i = 0; i < kNodes / 4; ++i) increment<<<1, 1, 0, branch>>>(counter);
    cudaEventRecord(event, branch);
    cudaStreamWaitEvent(stream, event);
  }
  cudaGraph_t graph = nullptr;
  Check(cudaStreamEndCapture(stream, &graph), "end the capture");
  cudaGraphExec_t executable = nullptr;
  Check(cudaGraphInstantiate(&executable, graph), "instantiate the graph");
  return executable;
}

// After each tenth it prints the MiB in use on the host and on the device.
bool LongGraph(int launches) {
  int* counter = NewCounter();
  cudaGraphExec_t graph = NewGraph(counter);
  for (int i = 1; i <= launches; ++i) {
    Check(cudaGraphLaunch(graph, nullptr), "launch the graph");
    if (i % (launches / 10) != 0) continue;
    size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    size_t free = 0;
    size_t total = 0;
    Check(cudaMemGetInfo(&free, &total), "ask for the free memory");
    std::printf("memory %zu %zu\n", pages * getpagesize() >> 20, (total - free) >> 20);
  }
  return Holds(counter, launches * kNodes);
}

// The same, with eight device buffers for the CUPTI that the agent has loaded.
bool LongGraphInSmallPool(int launches) {
  int devices = 0;
  Check(cudaGetDeviceCount(&devices), "start CUDA");
  void* cupti = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD);
  const auto set = reinterpret_cast<decltype(&cuptiActivitySetAttribute)>(
      dlsym(cupti, "cuptiActivitySetAttribute"));
  size_t limit = 8;
  size_t size = sizeof limit;
  return set != nullptr &&
         set(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, &size, &limit) == CUPTI_SUCCESS &&
         LongGraph(launches);
}

bool Idle(int seconds) {
  if (!Increment(50)) return false;
  sleep_for(milliseconds(seconds * 1000));
  return Increment(50);
}

// Prints the ns of a launch, and of a graph's node, before, during and after a recording.
bool CostAfterStop(int count) {
  const LoadedAgent agent;
  cudaStream_t stream = NewStream();
  cudaGraphExec_t graph = NewGraph(NewCounter());
  const auto best_ns = [](int items, auto submit) {
    double best = 1e9;
    for (int round = 0; round < 10; ++round) {
      const double start = Seconds();
      submit();
      workload::Synchronize();
      best = std::min(best, (Seconds() - start) / items * 1e9);
    }
    return best;
  };
  const auto print = [&](const char* when) {
    const double launch_ns = best_ns(count, [&] {
      for (int i = 0; i < count; ++i) empty<<<1, 1, 0, stream>>>();
    });
    const double node_ns = best_ns(10 * kNodes, [&] {
      for (int i = 0; i < 10; ++i) cudaGraphLaunch(graph, stream);
    });
    return std::printf("%s: launch %.0f ns, node %.0f ns\n", when, launch_ns, node_ns) > 0;
  };
  return print("before") && agent.Start() && print("during") && agent.Stop() && print("after");
}

}  // namespace

Table ForSafety() {
  return {{"cost-after-stop", CostAfterStop},
          {"cycles", Cycles},
          {"cycles-under-threads", CyclesUnderThreads},
          {"daemon", Daemon},
          {"exit-after-start-under-threads", ExitAfterStartUnderThreads},
          {"exit-at-once", ExitAtOnce},
          {"exit-in-handler", ExitInHandler},
          {"exit-on-a-thread", ExitOnAThread},
          {"exit-under-threads", ExitUnderThreads},
          {"exit-under-delayed-threads", ExitUnderDelayedThreads},
          {"exit-while-starting", ExitWhileStarting},
          {"fault", Fault},
          {"forks", Forks},
          {"hang-and-be-killed", HangAndBeKilled},
          {"idle", Idle},
          {"launch-and-run", LaunchAndRun},
          {"long-graph", LongGraph},
          {"long-graph-in-small-pool", LongGraphInSmallPool},
          {"signal", Signal},
          {"unload", Unload}};
}

}  // namespace scenario
