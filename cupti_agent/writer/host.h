// Threads, stderr and procfs, used so that the host program does not notice.
#pragma once

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "common/run/clock.h"

namespace klt::agent {

uint32_t CurrentThreadId();

// Starts a thread with every signal blocked, so that the program's handlers never run on it.
std::thread StartQuietThread(const char* name, std::function<void()> body);

// A file of procfs or sysfs, trimmed. Empty if it cannot be read.
std::string ReadSmallFile(const std::string& path);
// The value in such a file's line "NAME: value". Empty if there is none.
std::string FieldOf(const std::string& path, std::string_view name);

struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  std::string access{};    // Such as "rw-p".
  bool is_of_uvm = false;  // The driver's unified memory, part of which is managed memory.
};
// Of the process's addresses, in order. Empty if they cannot be read.
std::vector<Mapping> ReadMappings();

// Whether the calling thread was interrupted by a signal, perhaps while it held a lock.
bool IsInSignalHandler();

// Whether the calling thread runs a library's constructor, and so may hold the loader's lock.
bool IsInDynamicLoader();

// To be called as the library loads: a program that closes its stderr gives that number to the next
// file that it opens, which is no place for messages.
void RememberStderr();

// While it lives, a write of this thread's to a closed pipe or past `ulimit -f` only fails. Either
// would otherwise raise a signal that ends the program.
class SignalsOfWritesHeld {
 public:
  SignalsOfWritesHeld();
  ~SignalsOfWritesHeld();
  SignalsOfWritesHeld(const SignalsOfWritesHeld&) = delete;
  SignalsOfWritesHeld& operator=(const SignalsOfWritesHeld&) = delete;

 private:
  sigset_t previous_mask_{};
  sigset_t ours_{};  // Without one that was pending already, which is the program's.
};

// Bypasses stdio, whose locks and buffers are the program's, and raises no signal.
void WriteToStderr(std::string_view text) noexcept;

// Prints "kernelight: <message>" as one line of stderr.
void Say(std::string_view message) noexcept;

// Runs `body` at a border with C code: no exception gets out, and errno is kept.
template <typename Body>
void Guarded(const Body& body) noexcept {
  const int saved_errno = errno;
  try {
    body();
  } catch (const std::exception& error) {
    Say(error.what());
  }
  errno = saved_errno;
}

}  // namespace klt::agent
