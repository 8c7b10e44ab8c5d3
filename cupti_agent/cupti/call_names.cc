#include "cupti_agent/cupti/call_names.h"

#include <algorithm>

namespace klt::agent {
namespace {

// CUDA 13.0 has some 800 driver calls, and a release adds a few dozen.
constexpr CUpti_CallbackId kIdsToAskFor = 1536;

// The runtime's names end in the version that introduced the call: cudaMalloc_v3020.
std::string_view WithoutVersion(std::string_view name) {
  const size_t suffix = name.rfind("_v");
  const bool has_version = suffix != std::string_view::npos && name.size() - suffix >= 6 &&
                           name.find_first_not_of("0123456789", suffix + 2) == std::string::npos;
  return has_version ? name.substr(0, suffix) : name;
}

}  // namespace

CallNames::CallNames(const CuptiLibrary& cupti, CUpti_CallbackDomain domain)
    : names_(kIdsToAskFor) {
  for (CUpti_CallbackId id = 1; id < kIdsToAskFor; ++id) {
    const char* name = nullptr;
    // An id that it does not know is an invalid parameter, and no failure.
    if (cupti.GetCallbackName.Tolerate(domain, id, &name) && name != nullptr) {
      names_[id] = WithoutVersion(name);
    }
  }
}

std::string_view CallNames::operator[](CUpti_CallbackId id) const {
  if (id < names_.size() && !names_[id].empty()) return names_[id];
  return "(unnamed CUDA call)";
}

std::vector<CUpti_CallbackId> CallNames::StartingWith(
    std::initializer_list<std::string_view> prefixes) const {
  std::vector<CUpti_CallbackId> ids;
  for (CUpti_CallbackId id = 1; id < names_.size(); ++id) {
    if (!names_[id].empty() &&
        std::any_of(prefixes.begin(), prefixes.end(),
                    [&](std::string_view prefix) { return names_[id].starts_with(prefix); })) {
      ids.push_back(id);
    }
  }
  return ids;
}

}  // namespace klt::agent
