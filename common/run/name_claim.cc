#include "common/run/name_claim.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <utility>

#include "common/base/text.h"
#include "common/run/clock.h"
#include "common/run/process_state.h"
#include "common/run/trace_paths.h"

namespace klt {
namespace {

namespace fs = std::filesystem;

std::string FileOfClaim(const std::string& trace) {
  std::error_code ignored;
  fs::path path = fs::absolute(trace, ignored);
  return path.replace_filename("." + path.filename().string() + ".claim");
}

// Where process ids mean what they mean here.
std::string ThisPlace() { return Hex(ClockDomain()) + "-" + Hex(PidNamespace()); }

// Empty if the process has ended.
std::string Signature(pid_t pid) {
  const std::optional<ProcessState> state = StateOfProcess(pid);
  if (!state) return "";
  return Join({ThisPlace(), std::to_string(pid), std::to_string(state->start_ticks)}, " ");
}

// Returns an errno value, or 0.
int CreateSigned(const std::string& file) {
  const std::string line = Signature(getpid()) + "\n";
  const int descriptor = open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) return errno;
  // Unsigned, as on a full disk, it still holds. It just cannot be seen to be left over.
  [[maybe_unused]] const ssize_t ignored = write(descriptor, line.data(), line.size());
  close(descriptor);
  return 0;
}

bool IsUsed(const std::string& trace) {
  std::error_code ignored;
  return fs::exists(trace, ignored) || !FindParts(trace).empty();
}

}  // namespace

NameClaim::NameClaim(std::string trace) : trace_(std::move(trace)) {
  std::error_code ignored;
  if (!fs::exists(trace_, ignored) || fs::is_regular_file(trace_, ignored)) Take();
}

NameClaim::~NameClaim() {
  if (!own_file_.empty()) unlink(own_file_.c_str());
}

NameClaim::NameClaim(NameClaim&& other) noexcept { *this = std::move(other); }

NameClaim& NameClaim::operator=(NameClaim&& other) noexcept {
  std::swap(trace_, other.trace_);
  std::swap(own_file_, other.own_file_);
  std::swap(is_refused_, other.is_refused_);
  std::swap(rival_, other.rival_);
  return *this;
}

void NameClaim::Take() {
  const std::string file = FileOfClaim(trace_);
  int error = CreateSigned(file);
  rival_ = 0;
  if (error == EEXIST) {
    const auto read_signature = [&] {
      std::string line;
      std::getline(std::ifstream(file), line);
      return line;
    };
    const std::string signature = read_signature();
    const std::vector<std::string_view> fields = SplitList(signature, " ");
    if (fields.size() == 3 && fields[0] == ThisPlace()) {
      const auto pid = static_cast<pid_t>(ParseCount(fields[1]).value_or(0));
      if (Signature(pid) == signature) {
        rival_ = pid;
      } else if (read_signature() == signature && unlink(file.c_str()) == 0) {
        error = CreateSigned(file);
      }
    }
  }
  is_refused_ = error == EEXIST;
  if (error == 0) own_file_ = file;
}

void NameClaim::Override() {
  if (!is_refused_ || rival_ != 0) return;
  unlink(FileOfClaim(trace_).c_str());
  Take();
}

NameClaim ClaimOutput(const std::string& pattern) {
  if (!IsNumbered(pattern)) return NameClaim(ExpandOutputPattern(pattern));
  for (uint64_t number = 1;; ++number) {
    const std::string trace = ExpandOutputPattern(pattern, number);
    if (IsUsed(trace)) continue;
    // Its last holder may have made the trace and let go just now.
    if (NameClaim claim(trace); !claim.is_refused() && !IsUsed(trace)) return claim;
  }
}

}  // namespace klt
