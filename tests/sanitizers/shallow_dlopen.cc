// The real CUPTI, which the fake asks about metrics, opens its catalogue with RTLD_DEEPBIND. The
// sanitizers refuse that flag, so the test's program takes it off before they see it.
#include <dlfcn.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" void* dlopen(const char* path, int flags) noexcept {
  static const auto next = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"));
  return next(path, flags & ~RTLD_DEEPBIND);
}
