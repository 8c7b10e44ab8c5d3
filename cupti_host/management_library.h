// What only NVML knows of a GPU. It is opened at run time, and only ever read.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "proto/events.h"

namespace klt {

class ManagedGpu {
 public:
  // Without NVML, or without that GPU in it, the answers below are empty.
  explicit ManagedGpu(const std::string& pci_address);

  // Appends the clocks as they are now.
  void ReadClocks(ClockReadings& readings) const;
  // The peer of each NVLink that is up.
  std::optional<std::map<uint32_t, std::string>> LinkPeers() const;

 private:
  std::string PeerOf(uint32_t link) const;

  void* device_ = nullptr;
};

}  // namespace klt
