// Debian's C++ libraries read this flag of glibc 2.32, to skip atomics while a program has one
// thread. Zero is always safe.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
__attribute__((visibility("hidden"))) char __libc_single_threaded = 0;
