#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "proto/private_descriptor.h"

namespace klt::agent {

// The file that one recording appends to. It stays locked (flock) while it is written, which tells
// the launcher and other agents to leave it alone.
class OutputFile {
 public:
  // What to do when the path holds another run's trace and there is no -f.
  enum class IfTaken { kFail, kWriteBeside };

  struct Request {
    std::string path{};
    uint64_t run_id = 0;
    uint64_t recording_id = 0;
    bool force = false;
    IfTaken if_taken = IfTaken::kFail;
  };

  // Both throw Failure.
  static std::unique_ptr<OutputFile> Create(const Request& request);
  static std::unique_ptr<OutputFile> CreatePart(const Request& request);

  const std::string& path() const { return path_; }

  // Appends all of `bytes` or none. Returns 0 or an errno value.
  int Append(std::string_view bytes);

  // Also what a forked child calls, so that it does not keep the parent's lock alive.
  void Close() { descriptor_.Close(); }

 private:
  OutputFile(std::string path, int descriptor);
  static std::unique_ptr<OutputFile> CreateNew(const std::string& path);
  void Adopt(int descriptor);

  const std::string path_;  // Absolute: the program may change its directory.
  PrivateDescriptor descriptor_;
  off_t size_ = 0;
};

}  // namespace klt::agent
