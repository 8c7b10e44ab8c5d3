#include "cupti_agent/writer/disk_thread.h"

#include <utility>

#include "cupti_agent/writer/host.h"

namespace klt::agent {

DiskThread::DiskThread(OutputFile& file)
    : file_(file), thread_(StartQuietThread("kernelight-disk", [this] { Run(); })) {}

DiskThread::~DiskThread() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
    changed_.notify_one();
  }
  thread_.join();
}

std::future<int> DiskThread::Append(std::string chunk, OutputFile::Place place) {
  const std::lock_guard lock(mutex_);
  is_interrupted_ = false;
  task_ = std::packaged_task<int()>([this, place, chunk = std::move(chunk)] {
    return file_.Append(chunk, place, is_interrupted_);
  });
  changed_.notify_one();
  return task_.get_future();
}

void DiskThread::Run() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return task_.valid() || is_ending_; });
    if (!task_.valid()) return;
    std::packaged_task<int()> task = std::move(task_);
    lock.unlock();
    task();
  }
}

}  // namespace klt::agent
