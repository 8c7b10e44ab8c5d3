#include "viewer_cli/io/unpacked_file.h"

#include <absl/strings/str_cat.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>

#include "viewer_cli/io/limits.h"

namespace klt::viewer {
namespace {

constexpr size_t kBufferBytes = size_t{64} << 10;

absl::Status CannotRead(const std::string& path) {
  const std::string cause = std::strerror(errno);
  return absl::NotFoundError("cannot read " + path + ": " + cause + ". Check the name.");
}

}  // namespace

// zlib passes a file that is not gzipped through as it is.
UnpackedFile::UnpackedFile(const std::string& path)
    : path_(path), bytes_(kBufferBytes), file_(gzopen(path.c_str(), "rb"), gzclose) {
  if (file_ == nullptr) status_ = CannotRead(path);
}

bool UnpackedFile::is_gzipped() const { return gzdirect(file_.get()) == 0; }

std::string_view UnpackedFile::Head() {
  sgetc();
  return {gptr(), egptr()};
}

absl::Status UnpackedFile::ProblemOfLastRead() const {
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error == Z_ERRNO) return CannotRead(path_);
  if (error != Z_OK) {
    return absl::DataLossError(path_ + (error == Z_BUF_ERROR ? " is cut" : " is damaged") +
                               ": it does not unpack. Copy or export it again.");
  }
  const int64_t packed_bytes = gzoffset(file_.get());  // Negative for a pipe.
  if (packed_bytes >= 0 && unpacked_bytes_ > kBytesAlwaysUnpacked &&
      unpacked_bytes_ / kMaxUnpackingFactor > static_cast<uint64_t>(packed_bytes)) {
    return absl::ResourceExhaustedError(
        absl::StrCat(path_, " unpacks to over ", kMaxUnpackingFactor,
                     " times its size, as no real trace does. If you trust it, unpack it with "
                     "gunzip and import the result."));
  }
  return absl::OkStatus();
}

UnpackedFile::int_type UnpackedFile::underflow() {
  if (!status_.ok()) return traits_type::eof();
  const int size = gzread(file_.get(), bytes_.data(), bytes_.size());
  status_ = ProblemOfLastRead();
  if (!status_.ok() || size <= 0) return traits_type::eof();
  unpacked_bytes_ += size;
  setg(bytes_.data(), bytes_.data(), bytes_.data() + size);
  return traits_type::to_int_type(bytes_[0]);
}

}  // namespace klt::viewer
