#pragma once

#include <condition_variable>
#include <mutex>
#include <ostream>
#include <streambuf>
#include <thread>

namespace klt::viewer {

// While it exists, a command that takes over two seconds says on stderr's terminal how far it is.
// The line is erased before anything else is printed, and does not come back once results have
// begun, unless those go to a file.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

 private:
  // A stream flushes the one that it is tied to before each write.
  class Eraser : std::streambuf {
   public:
    Eraser(ProgressLine& line, bool is_final) : line_(line), is_final_(is_final) {}
    std::ostream* stream() { return &stream_; }

   private:
    int sync() override;

    ProgressLine& line_;
    const bool is_final_;
    std::ostream stream_{this};
  };

  void Show();
  void Erase(bool is_final);

  std::mutex mutex_;
  std::condition_variable ended_;
  bool has_ended_ = false;
  bool is_shown_ = false;
  bool was_interrupted_ = false;
  Eraser before_results_{*this, /*is_final=*/true};
  Eraser before_messages_{*this, /*is_final=*/false};
  std::thread thread_;
};

}  // namespace klt::viewer
