#include "common/run/trace_paths.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <system_error>

#include "common/base/failure.h"
#include "common/base/text.h"

namespace klt {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPartSuffix = ".part";
constexpr size_t kIdDigits = 16;
constexpr size_t kPartTailSize = 2 * (1 + kIdDigits) + kPartSuffix.size();

[[noreturn]] void RejectPattern(const std::string& pattern, const std::string& reason) {
  throw Failure(notice::kBadOptions, "cannot use '" + pattern + "' as the output: " + reason);
}

// `position` is at the q of %q{NAME}, and is left at the closing brace.
std::string ExpandVariable(const std::string& pattern, size_t& position) {
  const size_t end = pattern.find('}', position);
  if (pattern[position + 1] != '{' || end == std::string::npos) {
    RejectPattern(pattern, "write a variable as %q{NAME}.");
  }
  const std::string name = pattern.substr(position + 2, end - position - 2);
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) {
    RejectPattern(
        pattern,
        "the variable " + name +
            " is not set. If a job's launcher sets it, start "
            "`record` through that launcher; or leave it out, and one file holds every process.");
  }
  position = end;
  return value;
}

// The folder at which the file's disk is mounted.
std::string DiskOf(const std::string& path) {
  const auto device_of = [](const fs::path& folder) {
    struct stat status {};
    stat(folder.c_str(), &status);
    return status.st_dev;
  };
  std::error_code ignored;
  fs::path folder = fs::weakly_canonical(fs::absolute(path, ignored), ignored).parent_path();
  while (folder.has_relative_path() && device_of(folder.parent_path()) == device_of(folder)) {
    folder = folder.parent_path();
  }
  return folder;
}

std::string FixFor(const std::string& path, int error) {
  switch (error) {
    case ENOENT:
      return "Create the folder, or name another file with -o.";
    case EISDIR:
      return "Name a file with -o.";
    case ENOSPC:
    case EDQUOT:
      return "Make room on the disk at " + DiskOf(path) + ", or name another disk with -o.";
    case EFBIG:
      return "Raise `ulimit -f`, or name a disk that takes larger files with -o.";
    default:
      return "Name a file in a writable folder with -o.";
  }
}

}  // namespace

std::string ExpandOutputPattern(const std::string& pattern, uint64_t number) {
  std::string path;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '%') {
      path += pattern[i];
      continue;
    }
    switch (pattern[++i]) {
      case 'p':
        path += std::to_string(getpid());
        break;
      case 'h':
        path += HostName();
        break;
      case 'i':
      case 'n':
        path += std::to_string(number);
        break;
      case 'q':
        path += ExpandVariable(pattern, i);
        break;
      case '%':
        path += '%';
        break;
      default:
        RejectPattern(pattern, "the patterns are %p, %h, %n, %i, %q{NAME} and %% for a % itself.");
    }
  }
  // The pattern decides, since a host name or a variable may bring dots of its own.
  const fs::path name = fs::path(pattern).filename();
  std::error_code ignored;
  const bool is_special = fs::exists(path, ignored) && !fs::is_regular_file(path, ignored);
  return name.has_extension() || is_special ? path : path + ".klt";
}

bool IsNumbered(const std::string& pattern) {
  return ExpandOutputPattern(pattern, 1) != ExpandOutputPattern(pattern, 2);
}

std::string PatternForRank(const std::string& pattern, uint32_t rank) {
  if (rank == 0 || pattern.find("%p") != pattern.npos || pattern.find("%q") != pattern.npos) {
    return pattern;
  }
  fs::path path = pattern;
  const std::string extension = path.has_extension() ? path.extension().string() : ".klt";
  return path.replace_extension(".rank" + std::to_string(rank) + extension);
}

std::string TraceOfPart(const std::string& path) {
  if (!path.ends_with(kPartSuffix) || path.size() <= kPartTailSize) return path;
  return path.substr(0, path.size() - kPartTailSize);
}

std::string PartPath(const std::string& trace, uint64_t run_id, uint64_t recording_id) {
  return trace + "." + Hex(run_id) + "-" + Hex(recording_id) + std::string(kPartSuffix);
}

std::vector<PartFile> FindParts(const std::string& trace) {
  const fs::path folder = fs::path(trace).parent_path();
  const std::string prefix = fs::path(trace).filename().string() + ".";
  const size_t name_size = prefix.size() - 1 + kPartTailSize;
  std::vector<PartFile> parts;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (name.size() != name_size || !name.starts_with(prefix) || !name.ends_with(kPartSuffix)) {
      continue;
    }
    if (const auto run_id = ParseCount(name.substr(prefix.size(), kIdDigits), 16)) {
      parts.push_back({(folder / name).string(), *run_id});
    }
  }
  std::sort(parts.begin(), parts.end(),
            [](const PartFile& a, const PartFile& b) { return a.path < b.path; });
  return parts;
}

std::string CannotWriteMessage(const std::string& path, int error) {
  return "cannot write " + path + ": " + std::generic_category().message(error) + ". " +
         FixFor(path, error);
}

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

uint64_t RandomId() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>(1)(source);
}

}  // namespace klt
