#include "tests/fake_cupti/slow_allocator.h"

#include <unistd.h>

namespace {

thread_local bool is_slow = false;

}  // namespace

void klt::fake::AllocateSlowlyOnThisThread() { is_slow = true; }

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the names are glibc's.
extern "C" {

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);

[[gnu::visibility("default")]] void* malloc(size_t size) noexcept {
  if (is_slow) usleep(1000);
  return __libc_malloc(size);
}

[[gnu::visibility("default")]] void* calloc(size_t count, size_t size) noexcept {
  if (is_slow) usleep(1000);
  return __libc_calloc(count, size);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
#endif
