// A claim is a POSIX lock, since a forked child does not inherit those. It locks one byte of a file
// that every user may write and that programs leave alone, so nothing is left behind.
#include "cupti_agent/counters/profilers/counter_claim.h"

#include <fcntl.h>

#include <cerrno>
#include <string_view>

#include "common/base/failure.h"
#include "common/options/launch_choice.h"
#include "proto/notices.h"

namespace klt::agent {
namespace {

// Each part of a GPU under MIG has counters and a UUID of its own.
off_t ByteOf(const DriverLibrary& driver, uint32_t device) {
  CUuuid uuid{};
  driver.DeviceGetUuid_v2(&uuid, static_cast<CUdevice>(device));
  return static_cast<off_t>(LaunchKey::Hash(std::string_view(uuid.bytes, sizeof(uuid.bytes))) >> 2);
}

}  // namespace

CounterClaim::CounterClaim(const DriverLibrary& driver, uint32_t device) {
  // Where nothing can be locked, the driver decides alone.
  const int descriptor = open("/dev/full", O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  file_.Adopt(descriptor);
  struct flock byte {};
  byte.l_type = F_WRLCK;
  byte.l_start = ByteOf(driver, device);
  byte.l_len = 1;
  if (fcntl(file_.number(), F_SETLK, &byte) == 0 || errno != EAGAIN) return;
  throw Failure(notice::kCountersBusy,
                "Kernelight is using this GPU's counters in another process, and they serve one at "
                "a time. Wait for that process to end, or give each a GPU of its own.");
}

}  // namespace klt::agent
