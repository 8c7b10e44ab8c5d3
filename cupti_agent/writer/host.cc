#include "cupti_agent/writer/host.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <csignal>
#include <fstream>
#include <optional>
#include <string>
#include <utility>

#include "common/base/text.h"

namespace klt::agent {
namespace {

class BlockedSignals {
 public:
  explicit BlockedSignals(const sigset_t& signals) {
    pthread_sigmask(SIG_BLOCK, &signals, &previous_);
  }
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;

 private:
  sigset_t previous_{};
};

using FileId = std::optional<std::pair<dev_t, ino_t>>;

FileId FileAt(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

FileId first_stderr;

// One that the program has redirected on purpose is a terminal, a log, or where stdout goes too.
bool IsStderrForMessages() {
  const FileId file = FileAt(STDERR_FILENO);
  return file && (file == first_stderr || file == FileAt(STDOUT_FILENO) ||
                  isatty(STDERR_FILENO) != 0 || (fcntl(STDERR_FILENO, F_GETFL) & O_APPEND) != 0);
}

}  // namespace

// glibc has gettid only from 2.30 on.
uint32_t CurrentThreadId() { return static_cast<uint32_t>(syscall(SYS_gettid)); }

std::thread StartQuietThread(const char* name, std::function<void()> body) {
  sigset_t all;
  sigfillset(&all);
  const BlockedSignals inherited_by_the_thread(all);
  return std::thread([name, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    Guarded(body);
  });
}

std::string ReadSmallFile(const std::string& path) {
  std::array<char, 8192> content{};
  if (const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC); descriptor >= 0) {
    [[maybe_unused]] const ssize_t ignored = read(descriptor, content.data(), content.size() - 1);
    close(descriptor);
  }
  return std::string(Trim(content.data()));
}

std::string FieldOf(const std::string& path, std::string_view name) {
  const std::string content = ReadSmallFile(path);
  for (const std::string_view line : SplitList(content, "\n")) {
    const size_t colon = line.find(':');
    if (colon != line.npos && line.substr(0, colon) == name)
      return std::string(Trim(line.substr(colon + 1)));
  }
  return "";
}

std::vector<Mapping> ReadMappings() {
  std::vector<Mapping> mappings;
  std::ifstream file("/proc/self/maps");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string_view> words = SplitList(line, " ");
    const std::vector<std::string_view> bounds = SplitList(words.at(0), "-");
    mappings.push_back({ParseCount(bounds.at(0), 16).value_or(0),
                        ParseCount(bounds.at(1), 16).value_or(0), std::string(words.at(1)),
                        words.back() == "/dev/nvidia-uvm"});
  }
  return mappings;
}

bool IsInSignalHandler() {
  int was_interrupted = 0;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* result) {
        _Unwind_GetIPInfo(frame, static_cast<int*>(result));
        return *static_cast<int*>(result) != 0 ? _URC_END_OF_STACK : _URC_NO_REASON;
      },
      &was_interrupted);
  return was_interrupted != 0;
}

bool IsInDynamicLoader() {
  bool is_in_loader = false;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* result) {
        Dl_info module{};
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives addresses as numbers.
        if (dladdr(reinterpret_cast<void*>(_Unwind_GetIP(frame)), &module) == 0 ||
            reinterpret_cast<uintptr_t>(module.dli_fbase) != getauxval(AT_BASE)) {
          return _URC_NO_REASON;
        }
        *static_cast<bool*>(result) = true;
        return _URC_END_OF_STACK;
      },
      &is_in_loader);
  return is_in_loader;
}

void RememberStderr() { first_stderr = FileAt(STDERR_FILENO); }

SignalsOfWritesHeld::SignalsOfWritesHeld() {
  sigset_t pending;
  sigpending(&pending);
  sigemptyset(&ours_);
  for (const int signal : {SIGPIPE, SIGXFSZ}) {
    if (sigismember(&pending, signal) == 0) sigaddset(&ours_, signal);
  }
  pthread_sigmask(SIG_BLOCK, &ours_, &previous_mask_);
}

SignalsOfWritesHeld::~SignalsOfWritesHeld() {
  const timespec at_once{};
  while (sigtimedwait(&ours_, nullptr, &at_once) > 0) {
  }
  pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr);
}

void WriteToStderr(std::string_view text) noexcept {
  if (!IsStderrForMessages()) return;
  const SignalsOfWritesHeld held;
  [[maybe_unused]] const ssize_t ignored = write(STDERR_FILENO, text.data(), text.size());
}

void Say(std::string_view message) noexcept {
  try {
    WriteToStderr("kernelight: " + Printable(message) + "\n");
  } catch (const std::bad_alloc&) {
    WriteToStderr("kernelight: out of memory\n");
  }
}

}  // namespace klt::agent
