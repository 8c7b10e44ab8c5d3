// Preloaded, it makes the disk misbehave for the files that have ".klt" in their names.
//
//   BAD_DISK_BYTES_PER_SECOND=N   Writes take that long.
//   BAD_DISK_DELAY_MS=N           Each write takes this much longer.
//   BAD_DISK_CAPACITY=N           Those files of a folder hold this many bytes together.
//   BAD_DISK_FULL_WHILE=FILE      While FILE exists, no file can be made or grow.
//   BAD_DISK_NO_LOCKS=1           flock fails as it does on Lustre.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdarg>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <thread>

namespace {

namespace fs = std::filesystem;

#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

int64_t Setting(const char* name, int64_t if_unset = 0) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoll(value) : if_unset;
}

bool IsOnBadDisk(const fs::path& file) {
  return file.filename().string().find(".klt") != std::string::npos;
}

fs::path FileOf(int descriptor) {
  std::error_code ignored;
  return fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
}

bool IsFullForNow() {
  const char* flag = std::getenv("BAD_DISK_FULL_WHILE");
  return flag != nullptr && access(flag, F_OK) == 0;
}

int64_t RoomBeside(const fs::path& file) {
  int64_t room = IsFullForNow() ? 0 : Setting("BAD_DISK_CAPACITY", INT64_MAX);
  for (const fs::path& each : fs::directory_iterator(file.parent_path())) {
    std::error_code is_gone;
    const uintmax_t size = fs::file_size(each, is_gone);
    if (IsOnBadDisk(each) && !is_gone) room -= static_cast<int64_t>(size);
  }
  return room;
}

int Fail(int error) {
  errno = error;
  return -1;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" {

ssize_t write(int descriptor, const void* bytes, size_t size) {
  const fs::path file = FileOf(descriptor);
  if (!IsOnBadDisk(file)) return REAL(write)(descriptor, bytes, size);
  const int64_t bytes_per_second = Setting("BAD_DISK_BYTES_PER_SECOND", INT64_MAX);
  std::this_thread::sleep_for(
      std::chrono::milliseconds(Setting("BAD_DISK_DELAY_MS") + 1000 * size / bytes_per_second));
  const int64_t room = RoomBeside(file);
  return room > 0 ? REAL(write)(descriptor, bytes, std::min<size_t>(size, room)) : Fail(ENOSPC);
}

int fallocate(int descriptor, int mode, off_t offset, off_t size) {
  const fs::path file = FileOf(descriptor);
  if (IsOnBadDisk(file) && RoomBeside(file) < size) return Fail(ENOSPC);
  return REAL(fallocate)(descriptor, mode, offset, size);
}

int open(const char* path, int flags, ...) {
  if ((flags & O_CREAT) == 0) return REAL(open)(path, flags);
  if (IsOnBadDisk(path) && IsFullForNow()) return Fail(ENOSPC);
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = va_arg(arguments, mode_t);
  va_end(arguments);
  return REAL(open)(path, flags, mode);
}

int flock(int descriptor, int operation) noexcept {
  return Setting("BAD_DISK_NO_LOCKS") != 0 ? Fail(ENOSYS) : REAL(flock)(descriptor, operation);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
