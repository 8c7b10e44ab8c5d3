#pragma once

#include <link.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace klt::agent {

// A library that the program has loaded. Once found, it is never unloaded.
class LoadedLibrary {
 public:
  // The first whose file's name starts so. Waits if another thread is still loading it.
  static std::optional<LoadedLibrary> Named(std::string_view prefix);
  static std::vector<LoadedLibrary> Needing(std::string_view name);
  // Grows whenever the process loads or unloads a library.
  static uint64_t CountChanges();

  const void* id() const { return handle_; }
  bool Holds(uintptr_t address) const;
  // Null if neither it nor a library that it needs has the symbol.
  void* Find(const char* symbol) const;

  // Sends the library's calls of a function to `replacement`, by rewriting the entries that the
  // dynamic linker keeps for it. Returns false if it has none, or if they cannot be written.
  bool Redirect(std::string_view symbol, void* replacement) const;

 private:
  using Test = std::function<bool(const dl_phdr_info&)>;

  static std::vector<LoadedLibrary> Where(const Test& test);
  LoadedLibrary(void* handle, const dl_phdr_info& image) : handle_(handle), image_(image) {}
  bool Overwrite(uintptr_t entry, void* value) const;

  void* handle_;
  dl_phdr_info image_;
};

}  // namespace klt::agent
