#include "cupti_host/management_library.h"

#include <dlfcn.h>

#include <array>
#include <cstdio>

namespace klt {
namespace {

// Not every toolkit has nvml.h, and these are fixed by NVML's binary interface.
constexpr int kSmClock = 1;
constexpr int kMemoryClock = 2;
constexpr int kPeerIsSwitch = 2;
constexpr uint32_t kMostLinks = 36;
struct PciInfo {
  std::array<char, 16> legacy_address;
  uint32_t domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> address;
};

// Returns whether it succeeded.
template <typename... Arguments>
bool Call(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

}  // namespace

ManagedGpu::ManagedGpu(const std::string& pci_address) {
  // NVML counts its users, so the program's own shutdown does not end ours.
  static const bool has_started = Call("nvmlInit_v2");
  if (!has_started || !Call("nvmlDeviceGetHandleByPciBusId_v2", pci_address.c_str(), &device_)) {
    device_ = nullptr;
  }
}

void ManagedGpu::ReadClocks(ClockReadings& readings) const {
  const auto read = [&](int clock, std::vector<uint32_t>& values) {
    uint32_t mhz = 0;
    if (device_ != nullptr && Call("nvmlDeviceGetClockInfo", device_, clock, &mhz)) {
      values.push_back(mhz);
    }
  };
  read(kSmClock, readings.sm_mhz);
  read(kMemoryClock, readings.memory_mhz);
}

std::string ManagedGpu::PeerOf(uint32_t link) const {
  int type = 0;
  if (Call("nvmlDeviceGetNvLinkRemoteDeviceType", device_, link, &type) && type == kPeerIsSwitch) {
    return "NVSwitch";
  }
  PciInfo peer{};
  if (!Call("nvmlDeviceGetNvLinkRemotePciInfo_v2", device_, link, &peer) || peer.bus > 0xFF ||
      peer.device > 0x1F) {
    return "";
  }
  std::array<char, 32> address{};
  std::snprintf(address.data(), address.size(), "%04x:%02x:%02x.0", peer.domain, peer.bus,
                peer.device);
  return address.data();
}

std::optional<std::map<uint32_t, std::string>> ManagedGpu::LinkPeers() const {
  if (device_ == nullptr) return std::nullopt;
  std::map<uint32_t, std::string> peers;
  for (uint32_t link = 0; link < kMostLinks; ++link) {
    int is_up = 0;
    if (Call("nvmlDeviceGetNvLinkState", device_, link, &is_up) && is_up != 0) {
      peers[link] = PeerOf(link);
    }
  }
  return peers;
}

}  // namespace klt
