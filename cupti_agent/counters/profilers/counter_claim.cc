// A claim is a POSIX lock, since a forked child does not inherit those. It locks one byte of a file
// that every user may write and that programs leave alone, so nothing is left behind.
#include "cupti_agent/counters/profilers/counter_claim.h"

#include <fcntl.h>

#include <cerrno>
#include <mutex>
#include <string_view>

#include "common/base/failure.h"
#include "common/base/private_descriptor.h"
#include "common/options/launch_choice.h"
#include "proto/notices.h"

namespace klt::agent {
namespace {

// Each part of a GPU under MIG has counters and a UUID of its own.
int64_t ByteOf(const DriverLibrary& driver, uint32_t device) {
  CUuuid uuid{};
  driver.DeviceGetUuid_v2(&uuid, static_cast<CUdevice>(device));
  return static_cast<int64_t>(LaunchKey::Hash(std::string_view(uuid.bytes, sizeof(uuid.bytes))) >>
                              2);
}

// Returns false only if another process has the byte: where nothing can be locked, the driver
// decides alone.
bool SetLock(int64_t byte, int16_t type) {
  static std::mutex mutex;
  // It stays open, since closing any descriptor of the file ends all of the process's locks.
  static auto& file = *new PrivateDescriptor;
  const std::lock_guard lock(mutex);
  if (!file.IsOurs()) {
    const int descriptor = open("/dev/full", O_WRONLY | O_CLOEXEC);
    if (descriptor < 0) return true;
    file.Adopt(descriptor);
  }
  struct flock range {};
  range.l_type = type;
  range.l_start = byte;
  range.l_len = 1;
  return fcntl(file.number(), F_SETLK, &range) == 0 || errno != EAGAIN;
}

}  // namespace

CounterClaim::CounterClaim(const DriverLibrary& driver, uint32_t device)
    : byte_(ByteOf(driver, device)) {
  if (SetLock(byte_, F_WRLCK)) return;
  throw Failure(notice::kCountersBusy,
                "Kernelight is using this GPU's counters in another process, and they serve one at "
                "a time. Wait for that process to end, or give each a GPU of its own.");
}

CounterClaim::~CounterClaim() { SetLock(byte_, F_UNLCK); }

}  // namespace klt::agent
