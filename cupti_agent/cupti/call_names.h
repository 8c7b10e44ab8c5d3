#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "cupti_host/cupti_library.h"

namespace klt::agent {

// The names of one API's calls, by callback id. They come from the loaded CUPTI, which may know
// more calls than our headers do.
class CallNames {
 public:
  CallNames(const CuptiLibrary& cupti, CUpti_CallbackDomain domain);

  // Such as "cudaMemcpyAsync" or "cuMemAlloc_v2".
  std::string_view operator[](CUpti_CallbackId id) const;

  std::vector<CUpti_CallbackId> StartingWith(
      std::initializer_list<std::string_view> prefixes) const;
  std::vector<CUpti_CallbackId> All() const { return StartingWith({""}); }

 private:
  std::vector<std::string> names_;
};

}  // namespace klt::agent
