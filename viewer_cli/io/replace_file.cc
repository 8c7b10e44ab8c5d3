#include "viewer_cli/io/replace_file.h"

#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>

#include "common/base/text.h"
#include "common/run/trace_paths.h"
#include "viewer_cli/io/temporary_file.h"

namespace klt::viewer {
namespace {

namespace fs = std::filesystem;

// Level 3 is twice as fast as zlib's default, and T writes the bytes as they are.
constexpr const char* kPacked = "wb3";
constexpr const char* kPlain = "wbT";

// The first error stays known, which a std::ofstream cannot tell.
class ZlibOutput : public std::streambuf {
 public:
  ZlibOutput(const std::string& path, const char* mode)
      : file_(gzopen(path.c_str(), mode), gzclose) {
    if (file_ == nullptr) error_ = std::strerror(errno);
  }

  std::string Close() {
    if (error_.empty() && gzclose(file_.release()) != Z_OK) error_ = std::strerror(errno);
    return error_;
  }

 private:
  std::streamsize xsputn(const char* bytes, std::streamsize count) override {
    if (error_.empty() && count > 0 && gzfwrite(bytes, count, 1, file_.get()) == 0) {
      error_ = std::strerror(errno);
    }
    return error_.empty() ? count : 0;
  }

  int_type overflow(int_type byte) override {
    const char character = traits_type::to_char_type(byte);
    return xsputn(&character, 1) == 1 ? byte : traits_type::eof();
  }

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string error_;
};

}  // namespace

absl::Status CheckOutput(const std::vector<std::string>& inputs, const std::string& output,
                         bool may_replace) {
  std::error_code ignored;
  for (const std::string& path : inputs) {
    if (fs::equivalent(path, output, ignored)) {
      return absl::InvalidArgumentError(path +
                                        " is both read and written. Name another file with -o.");
    }
  }
  if (may_replace || !fs::is_regular_file(output, ignored)) return absl::OkStatus();
  return absl::AlreadyExistsError(output +
                                  " exists. Add -f to replace it, or name another file with -o.");
}

absl::Status ReplaceFile(const std::string& path,
                         const std::function<std::string(const std::string& draft)>& write) {
  std::error_code error;
  const bool exists = fs::exists(path, error);
  if (exists && !fs::is_regular_file(path, error)) {
    return absl::FailedPreconditionError("cannot write " + path +
                                         ": it is not a regular file. Name a file with -o.");
  }
  // A link stays a link.
  const std::string target = exists ? fs::canonical(path, error).string() : path;
  const TemporaryFile draft(target + "." + Hex(RandomId()) + ".tmp");
  if (!std::ofstream(draft.path())) {
    return absl::PermissionDeniedError(CannotWriteMessage(path, errno));
  }
  std::string problem = write(draft.path());
  if (problem.empty()) {
    if (exists) fs::permissions(draft.path(), fs::status(target, error).permissions(), error);
    fs::rename(draft.path(), target, error);
    if (!error) return absl::OkStatus();
    problem = error.message();
  }
  return absl::DataLossError("cannot write " + path + ": " + problem +
                             ". Make room there, or name another file with -o.");
}

absl::Status StreamToFile(const std::string& path, const std::function<void(std::ostream&)>& write,
                          bool gzips) {
  return ReplaceFile(path, [&](const std::string& draft) {
    ZlibOutput file(draft, gzips ? kPacked : kPlain);
    std::ostream out(&file);
    write(out);
    return file.Close();
  });
}

}  // namespace klt::viewer
