// A job of two processes on one GPU, which meet at a barrier after each step.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <string>

#include "workloads/stalls/stalls.h"

namespace stalls {
namespace {

// Holds a rank's end of the socket pair that joins the two.
constexpr const char* kSocketVariable = "STALLS_SOCKET";

int NumberIn(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? workload::ParseNumber(text) : -1;
}

[[noreturn]] void Fail(const char* action) {
  std::fprintf(stderr, "cannot %s\n", action);
  std::exit(1);
}

void Barrier(int socket) {
  char token = 0;
  if (socket < 0 || send(socket, &token, 1, MSG_NOSIGNAL) != 1 || read(socket, &token, 1) != 1) {
    Fail("reach the other rank");
  }
}

}  // namespace

bool IsRank() { return NumberIn(kSocketVariable) >= 0; }

int RunRanks(char** argv) {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()) != 0) Fail("connect the ranks");
  for (const int rank : {0, 1}) {
    const pid_t child = fork();
    if (child < 0) Fail("start a rank");
    if (child > 0) continue;
    close(sockets[1 - rank]);
    setenv("RANK", std::to_string(rank).c_str(), 1);
    setenv("WORLD_SIZE", "2", 1);
    setenv(kSocketVariable, std::to_string(sockets[rank]).c_str(), 1);
    execv("/proc/self/exe", argv);
    Fail("start a rank");
  }
  for (const int socket : sockets) close(socket);
  bool succeeded = true;
  for (int status = 0; wait(&status) > 0;) succeeded = succeeded && status == 0;
  return succeeded ? 0 : 1;
}

// Of each step's sixteen samples, rank 1 prepares fourteen. Fixed: each rank prepares eight.
bool StragglerRank(int steps, bool fixed) {
  constexpr size_t kCount = 1024;
  const int socket = NumberIn(kSocketVariable);
  const int samples = fixed ? 8 : NumberIn("RANK") == 1 ? 14 : 2;
  float* values = DeviceZeros(kCount);
  Barrier(socket);
  {
    const TimedWork work;
    for (int step = 0; step < steps; ++step) {
      UseCpu(std::chrono::milliseconds(samples));
      AddOne(values, values, kCount, 400'000);
      workload::Synchronize();
      Barrier(socket);
    }
  }
  const bool correct = AllEqual(values, kCount, steps);
  cudaFree(values);
  return correct;
}

}  // namespace stalls
