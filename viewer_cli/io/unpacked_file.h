#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <memory>
#include <streambuf>
#include <string>
#include <string_view>
#include <vector>

struct gzFile_s;

namespace klt::viewer {

// The content of a file or pipe, whether it is gzipped or not. It ends early at any problem.
class UnpackedFile : public std::streambuf {
 public:
  explicit UnpackedFile(const std::string& path);

  const std::string& path() const { return path_; }
  const absl::Status& status() const { return status_; }
  bool is_gzipped() const;
  // Its first bytes, without taking them. Only before any is taken.
  std::string_view Head();

 private:
  int_type underflow() override;
  absl::Status ProblemOfLastRead() const;

  const std::string path_;
  std::vector<char> bytes_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  uint64_t unpacked_bytes_ = 0;
  absl::Status status_;
};

}  // namespace klt::viewer
