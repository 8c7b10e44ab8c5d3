#pragma once

#include <string>

namespace klt::viewer {

// While this lives, a signal that ends the process removes the file first, and a write past
// `ulimit -f` fails instead of ending it. Only for local variables of the main thread.
class RemovalAtSignal {
 public:
  explicit RemovalAtSignal(std::string path);
  ~RemovalAtSignal();
  RemovalAtSignal(const RemovalAtSignal&) = delete;
  RemovalAtSignal& operator=(const RemovalAtSignal&) = delete;

  const std::string& path() const { return path_; }

  // For a process that is about to end without destructors.
  static void RemoveAll();

 private:
  static void RemoveAllAndEnd(int signal);

  const std::string path_;
  const RemovalAtSignal* const outer_;
};

// Also removes it at the end of the scope. It does not create it.
class TemporaryFile : public RemovalAtSignal {
 public:
  using RemovalAtSignal::RemovalAtSignal;
  ~TemporaryFile();
};

}  // namespace klt::viewer
