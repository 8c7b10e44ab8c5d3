#pragma once

#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <string>
#include <thread>

#include "cupti_agent/writer/output_file.h"

namespace klt::agent {

// Makes the calls that write, since a disk can hold one up for any time. The thread that asked can
// stop waiting, and go on to count what is lost.
class DiskThread {
 public:
  explicit DiskThread(OutputFile& file);
  ~DiskThread();

  // Gives what OutputFile::Append returns. One at a time.
  std::future<int> Append(std::string chunk, OutputFile::Place place);

  // The append under way ends with ECANCELED, unless it is at its last piece.
  void Interrupt() { is_interrupted_ = true; }

 private:
  void Run();

  OutputFile& file_;
  std::atomic<bool> is_interrupted_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::packaged_task<int()> task_;
  bool is_ending_ = false;
  std::thread thread_;
};

}  // namespace klt::agent
