#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/private_descriptor.h"

namespace klt::agent {

// The file that one recording appends to. It stays locked (flock) while it is written, which tells
// the launcher and other agents to leave it alone.
class OutputFile {
 public:
  // What to do when the path holds another run's trace and there is no -f.
  enum class IfTaken { kFail, kWriteBeside };

  struct Request {
    std::string output{};  // A pattern of -o; for CreatePart, the trace's path.
    uint64_t run_id = 0;
    uint64_t recording_id = 0;
    bool force = false;
    IfTaken if_taken = IfTaken::kFail;
  };

  // Both throw Failure.
  static std::unique_ptr<OutputFile> Create(const Request& request);
  static std::unique_ptr<OutputFile> CreatePart(const Request& request);

  const std::string& path() const { return path_; }

  // After an inner chunk, a little room stays reserved, so that a full disk can still take a last
  // chunk that says what is missing.
  enum class Place { kInner, kLast };

  // Appends all of `chunk` or none. Returns 0 or an errno value: ECANCELED if it was interrupted.
  int Append(std::string_view chunk, Place place, const std::atomic<bool>& is_interrupted);

  // Also what a forked child calls, so that it does not keep the parent's lock alive.
  void Close() { descriptor_.Close(); }

 private:
  OutputFile(std::string path, int descriptor);
  static std::unique_ptr<OutputFile> CreateNew(const std::string& path);
  void Adopt(int descriptor);
  int KeepOpen();
  off_t End() const;
  int WriteInPieces(std::string_view bytes, const std::atomic<bool>& is_interrupted);
  int Reserve();
  int Settle();

  const std::string path_;  // Absolute: the program may change its directory.
  PrivateDescriptor descriptor_;
  size_t piece_bytes_;
  int64_t quickest_write_ns_ = INT64_MAX;
};

}  // namespace klt::agent
