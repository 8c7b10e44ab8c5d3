// ThreadSanitizer takes a descriptor's number to mean one file in all threads. The sampler's own
// table would look like a race, so the agent is told that it runs on a Linux without close_range.
#include <sys/syscall.h>

#include <cerrno>
#include <cstdint>

// The linker's --wrap gives these their meaning. Integer arguments are passed alike with and
// without an ellipsis.
extern "C" int64_t __real_syscall(int64_t number, ...);

extern "C" int64_t __wrap_syscall(int64_t number, int64_t a, int64_t b, int64_t c, int64_t d,
                                  int64_t e, int64_t f) {
  if (number != SYS_close_range) return __real_syscall(number, a, b, c, d, e, f);
  errno = ENOSYS;
  return -1;
}
