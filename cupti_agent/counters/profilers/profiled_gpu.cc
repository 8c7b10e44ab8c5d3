#include "cupti_agent/counters/profilers/profiled_gpu.h"

#include <array>
#include <cctype>

#include "common/base/text.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

// In lower case, as Linux writes it.
std::string PciAddress(const DriverLibrary& driver, uint32_t device) {
  std::array<char, 32> text{};
  driver.DeviceGetPCIBusId(text.data(), text.size() - 1, static_cast<CUdevice>(device));
  for (char& letter : text) letter = static_cast<char>(std::tolower(letter & 0xFF));
  return text.data();
}

}  // namespace

ProfiledGpu::ProfiledGpu(const CudaAccess& cuda, CUcontext context, uint32_t device_index,
                         const CounterOptions& options)
    : device(device_index),
      ranges(cuda.cupti, context, device, options),
      pci_address(PciAddress(cuda.driver, device)),
      managed(pci_address) {}

Topology ProfiledGpu::ReadTopology() const {
  const std::string folder = "/sys/bus/pci/devices/" + pci_address + "/";
  return {.pci_address = pci_address,
          .numa_node = ParseCount(ReadSmallFile(folder + "numa_node")),  // -1 for none.
          .local_cpus = ReadSmallFile(folder + "local_cpulist"),
          .allowed_cpus = FieldOf("/proc/thread-self/status", "Cpus_allowed_list"),
          .link_peers = managed.LinkPeers()};
}

}  // namespace klt::agent
