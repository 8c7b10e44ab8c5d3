// A CUDA program for the fake GPU of fake_gpu.h. Its arguments are its steps:
//
//   fake_program push:solve repeat:3 [ launch:add,grid=196,block=256 ] copy:d2h,bytes=64 pop sync
//
// CUDA, which the first of these starts. A call that fails ends the program with status 70.
//   launch:SYMBOL[,KEY=VALUE...]   keys: grid, block (N or XxYxZ), registers, static, dynamic
//                                  (shared bytes), code (another function of the same name),
//                                  instructions (of each thread, 1), adds (to a buffer), given
//                                  (the buffer in its argument, if not that one, or none), offset
//                                  (added to the argument), and
//                                  prints, mallocs, polls, releases (see Work)
//   copy:h2d|d2h|d2d|peer[,...]    keys: bytes, pinned=1
//   memset:BYTES[,...]             all three also take stream (7), us (10) and driver=1
//   malloc[:BYTES]   free (the last)   profiler:start|stop
//   buffer:NAME[,KIND[,OTHER]]     of a kind in memory.h, and holding a pointer to OTHER
//   write:NAME                     adds 1 to it with no call, beside where kernels add
//   show:NAME                      prints what kernels have added, and how many writes were undone
//   released                       prints how many running kernels were released
//   runs                           prints how many kernel runs have left their mark
//   init   last_error   sync[:STREAM]   device:N   reset   create_stream
//   load:SYMBOL   unload           fatal (CUPTI shuts down)
//   fault (launches a kernel that traps)     call:ID (the runtime call of that callback id)
//   capture[:STREAM] [ STEPS ]     instantiate   graph[:STREAM] (launches), both of the last
//   capture   conditional|allocating (adds such a node)
//   update (the last instantiated, from it)   disable:NODE
// CUPTI, as another profiler in the program would use it
//   subscribe:NAME (prints the result)   take_buffers (with no subscription)
//   enabled                        prints how many callbacks and kinds of records are on
// NVTX
//   push:TEXT   pop   start:TEXT   end (the last started)   mark:TEXT   name_thread:TEXT
//   form:narrow|wide|registered    domain:[NAME]     both hold for the thread's later steps
//   form:numbered                  narrow, with a number that makes each text differ
//   form:null|unknown              a handle of a registered string that is none
//   depths                         from here on, push and pop print what they return
// The process
//   repeat:N [ STEPS ]   threads:N [ STEPS ]   background [ STEPS ] (a thread never joined)
//   fork [ STEPS ] (waits, and prints "child STATUS")     shell:COMMAND
//   print:TEXT   sleep:MS   touch:FILE   await:FILE   exit:STATUS   _exit:STATUS   kill:SIGNAL
//   handle:SIGNAL [ STEPS ]   signals (prints the mask and what is handled)   exec [ STEPS ]
//   at_exit [ STEPS ]   slow_allocator (for the rest of this thread)   crash (a real fault)
//   chdir:FOLDER   close_from:DESCRIPTOR   open:FILE (creates it, and leaves it open)
//   file_limit[:BYTES] (a disk that is full at that size, or no longer)   resident (prints KiB)
//   dlopen:LIBRARY [ STEPS ]       loads the agent, records the steps into t.klt, and closes it
// In fake_program_linked; each prints its name, its status and any message
//   record:OPTIONS   stop
//   step [ STEPS ] (marks them as one step, and prints nothing)
#include <dlfcn.h>
#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <thread>
#include <vector>

#include "tests/fake_cupti/memory.h"
#include "tests/fake_cupti/slow_allocator.h"
#ifdef FAKE_PROGRAM_LINKED
#include "kernelight/kernelight.h"
#endif

namespace klt::fake {
namespace {

struct Step {
  std::string name{};
  std::string value{};
  std::vector<Step> body{};

  int number(int fallback = 0) const { return value.empty() ? fallback : std::stoi(value); }
};
using Steps = std::vector<Step>;

Steps Parse(char**& word) {
  Steps steps;
  while (*word != nullptr) {
    const std::string text = *word++;
    const size_t colon = text.find(':');
    if (text == "]") break;
    if (text == "[") {
      steps.at(steps.size() - 1).body = Parse(word);
    } else {
      steps.push_back({text.substr(0, colon), colon == text.npos ? "" : text.substr(colon + 1)});
    }
  }
  return steps;
}

void Print(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

[[noreturn]] void Fail(const std::string& message) {
  std::fprintf(stderr, "fake_program: %s\n", message.c_str());
  std::exit(70);
}

void Check(CUresult result) {
  if (result != CUDA_SUCCESS) Fail("CUDA error " + std::to_string(result));
}

// Spans several of the pieces that the agent saves.
struct Buffer {
  void* other;
  std::array<char, 3 << 19> unused;
  int64_t added;
  int64_t written;
};
struct NamedBuffer {
  Buffer* memory = nullptr;
  int64_t writes = 0;
};
auto& buffers = *new std::map<std::string, NamedBuffer>;

void MakeBuffer(const Step& step) {
  std::istringstream fields(step.value);
  std::array<std::string, 3> words;
  for (std::string& word : words) std::getline(fields, word, ',');
  const auto& [name, kind, other] = words;
  Buffer* memory = buffers[name].memory =
      static_cast<Buffer*>(NewBuffer(kind.empty() ? "device" : kind, sizeof(Buffer)));
  if (!other.empty()) memory->other = buffers.at(other).memory;
}

std::mutex& WriteMutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

void WriteBuffer(const Step& step) {
  const std::lock_guard lock(WriteMutex());
  ++buffers.at(step.value).memory->written;
  ++buffers.at(step.value).writes;
}

void ShowBuffer(const Step& step) {
  const std::lock_guard lock(WriteMutex());
  const NamedBuffer& buffer = buffers.at(step.value);
  Print(step.value + " " + std::to_string(buffer.memory->added) + " undone " +
        std::to_string(buffer.writes - buffer.memory->written));
}

void SubmitWork(Work::Kind kind, const Step& step) {
  Work work{.kind = kind};
  std::istringstream fields(step.value);
  std::getline(fields, work.name, ',');
  std::map<std::string, std::string> keys;
  for (std::string key; std::getline(fields, key, '=');) std::getline(fields, keys[key], ',');
  const auto take = [&](const char* key, auto& target) {
    if (const auto entry = keys.extract(key)) target = std::stoll(entry.mapped());
  };
  for (const auto& [key, size] :
       {std::pair{"grid", work.grid.data()}, {"block", work.block.data()}}) {
    if (const auto entry = keys.extract(key)) {
      std::sscanf(entry.mapped().c_str(), "%ux%ux%u", &size[0], &size[1], &size[2]);
    }
  }
  int64_t duration_us = 10;
  bool through_driver = false;
  take("registers", work.registers);
  take("static", work.static_shared_bytes);
  take("dynamic", work.dynamic_shared_bytes);
  take("code", work.code);
  take("instructions", work.instructions);
  take("bytes", work.bytes);
  take("pinned", work.pinned);
  take("stream", work.stream);
  take("us", duration_us);
  take("driver", through_driver);
  take("prints", work.prints);
  take("mallocs", work.mallocs);
  take("polls", work.polls);
  take("releases", work.releases);
  if (const auto entry = keys.extract("adds")) {
    work.argument = buffers.at(entry.mapped()).memory;
    work.counter = &buffers.at(entry.mapped()).memory->added;
  }
  if (const auto entry = keys.extract("given")) {
    work.argument = entry.mapped() == "none" ? nullptr : buffers.at(entry.mapped()).memory;
  }
  if (const auto entry = keys.extract("offset")) {
    work.argument = static_cast<char*>(work.argument) + std::stoi(entry.mapped());
  }
  if (!keys.empty()) Fail("unknown key " + keys.begin()->first);
  work.duration_ns = duration_us * 1000;
  if (kind == Work::Kind::kMemset) work.bytes = std::stoull(work.name);
  if (work.name == "d2h") work.direction = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
  if (work.name == "d2d") work.direction = CUPTI_ACTIVITY_MEMCPY_KIND_DTOD;
  if (work.name == "peer") work.direction = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
  Check(Submit(work, through_driver));
}

struct NvtxState {
  std::string form = "narrow";
  nvtxDomainHandle_t domain = nullptr;
  bool prints_depths = false;
  std::vector<nvtxRangeId_t> started{};
  uint64_t texts = 0;
};
thread_local NvtxState nvtx;

// Calls the one of NVTX's four functions that suits the thread's form and domain.
auto Annotate(const Step& step, auto narrow, auto wide, auto extended, auto in_domain) {
  std::string text = step.value + (nvtx.form == "numbered" ? std::to_string(++nvtx.texts) : "");
  // A program may reuse its buffer as soon as the call has returned.
  const auto spoil = [](std::string* used) { used->assign(used->size(), '?'); };
  const std::unique_ptr<std::string, decltype(spoil)> spoiled_on_return(&text, spoil);
  std::wstring wide_text(nvtx.form == "wide" ? text.size() : 0, L'\0');
  if (!wide_text.empty()) std::mbstowcs(wide_text.data(), text.c_str(), wide_text.size());
  nvtxEventAttributes_t event{};
  event.version = NVTX_VERSION;
  event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  if (nvtx.form == "registered") {
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(nvtx.domain, text.c_str());
  } else if (nvtx.form == "null" || nvtx.form == "unknown") {
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    if (nvtx.form == "unknown")
      event.message.registered = reinterpret_cast<nvtxStringHandle_t>(&event);
  } else if (nvtx.form == "wide") {
    event.messageType = NVTX_MESSAGE_TYPE_UNICODE;
    event.message.unicode = wide_text.c_str();
  } else {
    event.messageType = NVTX_MESSAGE_TYPE_ASCII;
    event.message.ascii = text.c_str();
  }
  if (nvtx.domain != nullptr) return in_domain(nvtx.domain, &event);
  if (event.messageType == NVTX_MESSAGE_TYPE_REGISTERED) return extended(&event);
  return nvtx.form == "wide" ? wide(wide_text.c_str()) : narrow(text.c_str());
}

void NoteDepth(int depth) {
  if (nvtx.prints_depths) Print(std::to_string(depth));
}

void Run(const Steps& steps);

void RunOnThreads(const Step& step) {
  std::vector<std::jthread> threads(step.number());
  for (std::jthread& thread : threads) thread = std::jthread([&] { Run(step.body); });
}

void RunInChild(const Step& step) {
  const pid_t child = fork();
  if (child == 0) {
    Run(step.body);
    std::exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  Print("child " +
        std::to_string(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)));
}

void Await(const Step& step) {
  const int64_t deadline_ns = NowNs() + 60'000'000'000;
  while (access(step.value.c_str(), F_OK) != 0) {
    if (NowNs() > deadline_ns) Fail(step.value + " never came");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

template <typename Function>
Function* Find(const char* library, const char* symbol) {
  void* handle = dlopen(library, RTLD_NOW);
  void* address = handle != nullptr ? dlsym(handle, symbol) : nullptr;
  if (address == nullptr) Fail(std::string("cannot find ") + symbol);
  return reinterpret_cast<Function*>(address);
}
#define IN_CUPTI(name) Find<decltype(name)>("libcupti.so.13", #name)

void Subscribe(const Step& step) {
  std::array<char, 64> holder{};
  CUpti_SubscriberParams params{};
  params.structSize = sizeof params;
  params.subscriberName = step.value.c_str();
  params.oldSubscriberName = holder.data();
  params.oldSubscriberSize = holder.size();
  CUpti_SubscriberHandle handle = nullptr;
  const CUptiResult result = IN_CUPTI(cuptiSubscribe_v2)(
      &handle, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr, &params);
  Print("subscribe " + std::to_string(result) + " " + holder.data());
}

void TakeBuffers(const Step&) {
  IN_CUPTI(cuptiActivityRegisterCallbacks)
  ([](uint8_t** memory, size_t* size, size_t*) { *memory = new uint8_t[*size = 4096]; },
   [](CUcontext, uint32_t, uint8_t*, size_t, size_t) {});
}

void PrintEnabled(const Step&) {
  Print("enabled " + std::to_string(Find<size_t()>("libcupti.so.13", "FakeCallbacksEnabled")() +
                                    Find<size_t()>("libcupti.so.13", "FakeRecordsEnabled")()));
}

void RecordWithLoadedAgent(const Step& step) {
  void* agent = dlopen(step.value.c_str(), RTLD_NOW);
  if (agent == nullptr) Fail("cannot load " + step.value);
  reinterpret_cast<int (*)(const char*)>(dlsym(agent, "kernelight_start"))("-o t.klt");
  Run(step.body);
  reinterpret_cast<int (*)()>(dlsym(agent, "kernelight_stop"))();
  dlclose(agent);
}

void Handle(const Step& step) {
  static std::array<const Steps*, NSIG> bodies;
  bodies.at(step.number()) = &step.body;
  std::signal(step.number(), [](int signal) { Run(*bodies[signal]); });
}

void Crash(const Step&) {
  *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
}

void PrintSignals(const Step&) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  std::string line;
  for (int signal = 1; signal < 32; ++signal) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    line += sigismember(&mask, signal) != 0 ? 'b' : action.sa_handler != SIG_DFL ? 'h' : '-';
  }
  Print(line);
}

// The steps may not have bodies.
void Exec(const Step& step) {
  std::vector<std::string> words = {"fake_program"};
  for (const Step& each : step.body) words.push_back(each.name + ":" + each.value);
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  execv("/proc/self/exe", arguments.data());
  Fail("cannot exec");
}

void LimitFiles(const Step& step) {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  limit.rlim_cur = step.value.empty() ? limit.rlim_max : step.number();
  setrlimit(RLIMIT_FSIZE, &limit);
}

void PrintResident(const Step&) {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  Print(std::to_string(pages * getpagesize() / 1024));
}

#ifdef FAKE_PROGRAM_LINKED
void Report(const Step& step, kernelight_status status) {
  const std::string message = kernelight_last_error();
  Print(step.name + " " + std::to_string(status) + (message.empty() ? "" : " " + message));
}
#endif

using S = const Step&;
// Leaked, like the steps: a background thread runs on through exit.
const auto& kActions = *new std::map<std::string, void (*)(S)>{
    {"launch", [](S s) { SubmitWork(Work::Kind::kKernel, s); }},
    {"copy", [](S s) { SubmitWork(Work::Kind::kCopy, s); }},
    {"memset", [](S s) { SubmitWork(Work::Kind::kMemset, s); }},
    {"init", [](S) { Check(cuInit(0)); }},
    {"malloc", [](S s) { Check(Allocate(s.number(256))); }},
    {"buffer", MakeBuffer},
    {"write", WriteBuffer},
    {"show", ShowBuffer},
    {"released", [](S) { Print("released " + std::to_string(CountReleased())); }},
    {"runs", [](S) { Print("runs " + std::to_string(Memory())); }},
    {"free", [](S) { Check(Free()); }},
    {"profiler", [](S s) { Check(SwitchProfiler(s.value == "start")); }},
    {"instantiate", [](S) { Check(InstantiateGraph()); }},
    {"last_error", [](S) { Check(GetLastError()); }},
    {"sync",
     [](S s) { Check(s.value.empty() ? SynchronizeDevice() : SynchronizeStream(s.number())); }},
    {"device", [](S s) { SetDevice(s.number()); }},
    {"reset", [](S) { Check(ResetDevice()); }},
    {"load", [](S s) { Check(LoadFunction(s.value)); }},
    {"unload", [](S) { Check(UnloadModule()); }},
    {"fatal", [](S) { RaiseFatalError(); }},
    {"fault", [](S) { Check(LaunchFaultyKernel()); }},
    {"call", [](S s) { Check(CallRuntime(s.number())); }},
    {"subscribe", Subscribe},
    {"take_buffers", TakeBuffers},
    {"enabled", PrintEnabled},
    {"capture",
     [](S s) {
       Check(BeginCapture(s.number(7)));
       Run(s.body);
       Check(EndCapture());
     }},
    {"conditional", [](S) { AddBareNode(CU_GRAPH_NODE_TYPE_CONDITIONAL); }},
    {"allocating", [](S) { AddBareNode(CU_GRAPH_NODE_TYPE_MEM_ALLOC); }},
    {"update", [](S) { Check(UpdateGraph()); }},
    {"disable", [](S s) { Check(DisableNode(s.number())); }},
    {"graph", [](S s) { Check(LaunchGraph(s.number(7))); }},
    {"create_stream", [](S) { Check(CreateStream()); }},
    {"push",
     [](S s) {
       NoteDepth(
           Annotate(s, nvtxRangePushA, nvtxRangePushW, nvtxRangePushEx, nvtxDomainRangePushEx));
     }},
    {"pop",
     [](S) {
       NoteDepth(nvtx.domain != nullptr ? nvtxDomainRangePop(nvtx.domain) : nvtxRangePop());
     }},
    {"start",
     [](S s) {
       nvtx.started.push_back(
           Annotate(s, nvtxRangeStartA, nvtxRangeStartW, nvtxRangeStartEx, nvtxDomainRangeStartEx));
     }},
    {"end",
     [](S) {
       const nvtxRangeId_t id = nvtx.started.empty() ? 0 : nvtx.started.back();
       if (!nvtx.started.empty()) nvtx.started.pop_back();
       nvtx.domain != nullptr ? nvtxDomainRangeEnd(nvtx.domain, id) : nvtxRangeEnd(id);
     }},
    {"mark", [](S s) { Annotate(s, nvtxMarkA, nvtxMarkW, nvtxMarkEx, nvtxDomainMarkEx); }},
    {"name_thread", [](S s) { nvtxNameOsThreadA(klt::fake::ThreadId(), s.value.c_str()); }},
    {"form", [](S s) { nvtx.form = s.value; }},
    {"domain",
     [](S s) { nvtx.domain = s.value.empty() ? nullptr : nvtxDomainCreateA(s.value.c_str()); }},
    {"depths", [](S) { nvtx.prints_depths = true; }},
    {"repeat",
     [](S s) {
       for (int left = s.number(); left > 0; --left) Run(s.body);
     }},
    {"threads", RunOnThreads},
    {"background", [](S s) { std::thread([&s] { Run(s.body); }).detach(); }},
    {"fork", RunInChild},
    {"shell",
     [](S s) {
       if (std::system(s.value.c_str()) != 0) Fail(s.value + " failed");
     }},
    {"print", [](S s) { Print(s.value); }},
    {"sleep", [](S s) { std::this_thread::sleep_for(std::chrono::milliseconds(s.number())); }},
    {"touch", [](S s) { const std::ofstream file(s.value); }},
    {"await", Await},
    {"exit", [](S s) { std::exit(s.number()); }},
    {"_exit", [](S s) { _exit(s.number()); }},
    {"kill", [](S s) { std::raise(s.number()); }},
    {"crash", Crash},
    {"handle", Handle},
    {"at_exit",
     [](S s) {
       on_exit([](int, void* body) { Run(*static_cast<Steps*>(body)); }, new Steps(s.body));
     }},
    {"slow_allocator", [](S) { AllocateSlowlyOnThisThread(); }},
    {"signals", PrintSignals},
    {"exec", Exec},
    {"chdir",
     [](S s) {
       if (chdir(s.value.c_str()) != 0) Fail("cannot go to " + s.value);
     }},
    {"close_from",
     [](S s) {
       for (auto each = s.number(); each < 1024; ++each) close(static_cast<int>(each));
     }},
    {"open", [](S s) { open(s.value.c_str(), O_WRONLY | O_CREAT, 0600); }},
    {"file_limit", LimitFiles},
    {"resident", PrintResident},
    {"dlopen", RecordWithLoadedAgent},
#ifdef FAKE_PROGRAM_LINKED
    {"record", [](S s) { Report(s, kernelight_start(s.value.c_str())); }},
    {"stop", [](S s) { Report(s, kernelight_stop()); }},
    {"step",
     [](S s) {
       const kernelight::ScopedStep step;
       Run(s.body);
     }},
#endif
};

void Run(const Steps& steps) {
  for (const Step& step : steps) {
    const auto action = kActions.find(step.name);
    if (action == kActions.end()) Fail("unknown step " + step.name);
    action->second(step);
  }
}

}  // namespace
}  // namespace klt::fake

int main(int, char** argv) {
  std::setlocale(LC_CTYPE, "C.UTF-8");
  ++argv;
  static const auto* const steps = new klt::fake::Steps(klt::fake::Parse(argv));
  klt::fake::Run(*steps);
}
