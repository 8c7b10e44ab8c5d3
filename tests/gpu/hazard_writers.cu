// Threads and a process that write memory which the GPU can reach.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <thread>
#include <vector>

#include "tests/gpu/hazards.h"

namespace hazards {
namespace {

// Each write marks a slot of its own, so one that is undone stays so. Kernels get the last.
constexpr size_t kSlots = size_t{1} << 16;
constexpr size_t kBytes = kSlots * sizeof(int);

void PrintUndone(const std::string& kind, size_t written, const int* slots) {
  const int kept = std::accumulate(slots, slots + written, 0);
  Print((kind + " undone").c_str(), written > 0 ? static_cast<int>(written) - kept : -1);
}

class ThreadWriter : public Writer {
 public:
  explicit ThreadWriter(const std::string& kind) : kind_(kind) {
    if (kind == "managed") {
      Check(cudaMallocManaged(&slots_, kBytes), "allocate managed memory");
    } else if (kind == "registered") {
      slots_ = static_cast<int*>(std::aligned_alloc(4096, kBytes));
      Check(cudaHostRegister(slots_, kBytes, cudaHostRegisterDefault), "register memory");
    } else {
      Check(cudaMallocHost(&slots_, kBytes), "allocate pinned memory");
    }
    std::memset(slots_, 0, kBytes);
    const std::chrono::milliseconds pause(kind == "rare-pinned" ? 300 : 2);
    thread_ = std::thread([this, pause] {
      do {
        slots_[written_++] = 1;
        std::this_thread::sleep_for(pause);
      } while (!is_done_ && written_ < kSlots - 1);
    });
  }

  ~ThreadWriter() override {
    is_done_ = true;
    thread_.join();
    PrintUndone(kind_, written_, slots_);
  }

  int* spare() override { return slots_ + kSlots - 1; }

 private:
  const std::string kind_;
  int* slots_ = nullptr;
  size_t written_ = 0;
  std::atomic<bool> is_done_ = false;
  std::thread thread_;
};

template <typename T>
void Transfer(ssize_t bytes) {
  if (bytes != sizeof(T)) std::exit(1);
}

class ProcessWriter : public Writer {
 public:
  ProcessWriter() : slots_(NewInts(kSlots)) {
    workload::Synchronize();
    cudaIpcMemHandle_t handle{};
    Check(cudaIpcGetMemHandle(&handle, slots_), "export memory");
    int ends[2] = {};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    if ((child_ = fork()) == 0) {
      dup2(ends[1], STDIN_FILENO);
      execl("/proc/self/exe", "hazards", "ipc-writer", nullptr);
      _exit(1);
    }
    close(ends[1]);
    socket_ = ends[0];
    Transfer<cudaIpcMemHandle_t>(write(socket_, &handle, sizeof handle));
    char started = 0;
    Transfer<char>(read(socket_, &started, 1));
  }

  ~ProcessWriter() override {
    shutdown(socket_, SHUT_WR);
    size_t written = 0;
    Transfer<size_t>(read(socket_, &written, sizeof written));
    waitpid(child_, nullptr, 0);
    std::vector<int> slots(kSlots);
    workload::Copy(slots.data(), slots_, kSlots);
    PrintUndone("ipc", written, slots.data());
  }

  int* spare() override { return slots_ + kSlots - 1; }

 private:
  int* slots_;
  int socket_ = -1;
  pid_t child_ = 0;
};

}  // namespace

std::unique_ptr<Writer> StartWriter(const std::string& kind) {
  if (kind == "ipc") return std::make_unique<ProcessWriter>();
  return std::make_unique<ThreadWriter>(kind);
}

int WriteOverIpc() {
  cudaIpcMemHandle_t handle{};
  Transfer<cudaIpcMemHandle_t>(read(STDIN_FILENO, &handle, sizeof handle));
  void* slots = nullptr;
  Check(cudaIpcOpenMemHandle(&slots, handle, cudaIpcMemLazyEnablePeerAccess), "import memory");
  size_t written = 0;
  char byte = 0;
  do {
    const int one = 1;
    workload::Copy(static_cast<int*>(slots) + written, &one, 1);
    if (written++ == 0) Transfer<char>(write(STDIN_FILENO, &byte, 1));
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  } while (recv(STDIN_FILENO, &byte, 1, MSG_DONTWAIT) < 0 && written < kSlots - 1);
  workload::Synchronize();
  Transfer<size_t>(write(STDIN_FILENO, &written, sizeof written));
  return 0;
}

}  // namespace hazards
