// A fake driver (libcuda.so.1) and a fake CUPTI, so that the real agent runs without a GPU:
//
//   export LD_LIBRARY_PATH=$BUILD/tests/fake KERNELIGHT_CUPTI=$BUILD/tests/fake/libcupti.so.13
//
// The GPU is a GH100 named "Fake H100". Work is asynchronous and lasts exactly as long as it was
// told to. Call names and the metric catalogue are the toolkit's; counter values are made up.
//
// Faults come from the environment:
//   FAKE_CUDA_DEVICES=N            GPUs, 1 by default; with 0, cuInit fails
//   FAKE_CUDA_MACHINE=N            processes with the same N have GPUs with the same UUIDs
//   FAKE_CUDA_VERSION=N            what cuDriverGetVersion gives, 13000 by default
//   FAKE_CUDA_CORRELATION=N        the last correlation id before the program's first
//   FAKE_CUDA_USED_GIB=N           how much of the 80 GiB is taken
//   FAKE_CUDA_BUSY=FILE            cuptiSubscribe waits while FILE exists, as it does for threads
//                                  that launch without pause
//   FAKE_CUDA_FAIL_GRAPH=N         from the Nth on, a profiler cannot instantiate its own graphs
//   FAKE_CUDA_FAIL_EVENT=N         there is no memory for the Nth event
//   FAKE_CUDA_FIXED_GRAPH=1        a callback cannot change the graph that is launched
//   FAKE_CUPTI_FAIL=NAME:CODE,...  those functions fail, as in cuptiRangeProfilerEnable:35;
//                                  with NAME:CODE@N only the Nth call does
//   FAKE_CUPTI_LOG=FILE            gets the name of each function at its first and second call
//   FAKE_CUPTI_VERSION=N           what cuptiGetVersion gives, 130001 by default. Those of 12.x
//                                  give their shorter records
//   FAKE_CUPTI_HOLDER=NAME         another subscriber of that name holds the slot
//   FAKE_CUPTI_CHIP=NAME           the chip's name
//   FAKE_CUPTI_DROP=N              the first N kernel records are dropped, and reported as dropped
//   FAKE_CUPTI_UNTIMED=N           the next N have no times, no end, or an end before the start
//   FAKE_CUPTI_UNKNOWN=N           the next N are of a kind that no header knows
//   FAKE_CUPTI_NO_KERNELS=1        no kernel gets a record, and nothing says so
//   FAKE_CUPTI_SKEW_US=N           GPU times come out that much too early
//   FAKE_CUPTI_KEEP=1              a buffer is never given back, and each later flush writes to it
//   FAKE_CUPTI_SIGNAL=N            that signal is raised inside a call, with CUPTI's lock held
//   FAKE_CUPTI_REPLAY_US=N         how long a replay holds its launch call, 1000 by default
//   FAKE_CUPTI_SLOW_START=FILE     the catalogue registers an exit handler, makes FILE, takes its
//                                  time, and aborts if the handler has run meanwhile
#pragma once

#include <cupti.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <string>

namespace klt::fake {

inline int64_t Setting(const char* variable, int64_t fallback) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::strtoll(value, nullptr, 10) : fallback;
}

inline uint32_t ThreadId() { return static_cast<uint32_t>(syscall(SYS_gettid)); }

// The agent's clock, which spares the fake the conversion that CUPTI makes.
inline int64_t NowNs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

struct Work {
  enum class Kind { kKernel, kCopy, kMemset };

  Kind kind = Kind::kKernel;
  uint32_t stream = 7;  // CUPTI's number for the default stream.
  int64_t duration_ns = 10'000;

  std::string name{};
  uint32_t code = 0;  // Tells functions of one name apart.
  std::array<uint32_t, 3> grid = {1, 1, 1};
  std::array<uint32_t, 3> block = {32, 1, 1};
  uint32_t registers = 16;
  uint32_t static_shared_bytes = 0;
  uint32_t dynamic_shared_bytes = 0;
  uint32_t instructions = 1;  // Of each thread.
  void* argument = nullptr;
  int64_t* counter = nullptr;  // The kernel adds 1 to it.
  bool prints = false;         // Its name.
  bool mallocs = false;
  bool polls = false;  // Its code has a volatile load.
  // Ends whatever is running, unless a pass over single kernels makes it queue behind that.
  bool releases = false;

  uint64_t bytes = 0;
  CUpti_ActivityMemcpyKind direction = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
  bool pinned = false;
  uint64_t copy_count = 1;
};

// Where and when a piece of work ran.
struct Placement {
  uint32_t device = 0;
  uint32_t correlation = 0;
  uint64_t graph_node = 0;
  int64_t start_ns = 0;  // Both times are 0 for a replayed launch.
  int64_t end_ns = 0;
};

// What the driver tells CUPTI.
class Tool {
 public:
  virtual ~Tool() = default;
  virtual void Notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) = 0;
  // Returns true if the range profiler took the work and has run it.
  virtual bool Replay(const Work& work, uint32_t device) = 0;
  virtual bool Serialises(uint32_t device) = 0;
  virtual void Record(const Work& work, const Placement& placement) = 0;
  // The time for the record of a call, on its thread.
  virtual uint64_t ReadClock() = 0;
  virtual void Record(const CUpti_ActivityAPI& call) = 0;
  virtual void Record(const CUpti_ActivityMemory4& allocation) = 0;
  // Returns false if the graph is to be traced by node.
  virtual bool Record(const CUpti_ActivityGraphTrace2& graph) = 0;
  // A complete record of any other kind, which is kept if that kind is on.
  virtual void Record(const CUpti_Activity& record, size_t size) = 0;
};
void Attach(Tool* tool);
void NotifyOfContext(CUpti_CallbackIdResource id, CUcontext context);

// A variable on the GPU: every kernel that the program launched adds 1 when it runs.
std::atomic<int64_t>& Memory();

uint32_t DeviceOf(CUcontext context);
bool HasContext();
Work WorkOf(CUfunction function);  // As it was last launched.
void WaitForDevice(uint32_t device);
int64_t CountReleased();  // How many running kernels `releases` has ended.

// What the CUDA runtime is to a program. Each of these starts CUDA if need be. With
// `through_driver` the call is cuLaunchKernel or the like instead of cudaLaunchKernel.
CUresult Submit(const Work& work, bool through_driver = false);
CUresult Allocate(uint64_t bytes);
CUresult Free();  // What was allocated last.
CUresult SwitchProfiler(bool on);
CUresult GetLastError();
CUresult CallRuntime(CUpti_CallbackId id);  // Any, with no effect.
// Any driver call. `body` gets its correlation id, and sees what callbacks did to `params`.
CUresult CallDriver(CUpti_CallbackId id, const void* params,
                    const std::function<void(uint32_t correlation)>& body);
void NotifyOfResource(CUpti_CallbackIdResource id, CUpti_ResourceData data);
void RecordOther(const void* record, size_t size);
CUresult SynchronizeDevice();
CUresult CreateStream();
CUresult SynchronizeStream(uint32_t stream);
CUresult BeginCapture(uint32_t stream);
CUresult EndCapture();
CUresult InstantiateGraph();
CUresult UpdateGraph();  // The one instantiated last takes the last capture's work, and its place.
CUresult DisableNode(uint32_t place);
void AddBareNode(CUgraphNodeType type);
CUresult LaunchGraph(uint32_t stream = Work().stream);  // The one captured last.
CUresult ResetDevice();
// A kernel that traps: its record is never completed, and every later wait fails.
CUresult LaunchFaultyKernel();
// There is one module. A function that is loaded again gets its old handle, as it may on a GPU.
CUresult LoadFunction(const std::string& name);
CUresult UnloadModule();
void RaiseFatalError();           // CUPTI's notice that it has shut down.
void SetDevice(uint32_t device);  // For all threads.

}  // namespace klt::fake
