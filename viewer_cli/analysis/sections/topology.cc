#include <algorithm>

#include "common/base/text.h"
#include "viewer_cli/analysis/sections/section.h"

namespace klt::viewer {
namespace {

Table LinkTable(const std::map<uint32_t, std::string>& link_peers) {
  std::map<std::string, TextList> links_to;
  for (const auto& [link, peer] : link_peers) links_to[peer].push_back(std::to_string(link));
  Table table{.name = "nvlinks",
              .columns = {{"Peer", "peer", "peer"},
                          {"Active links", "link_count", "link_count", Kind::kNumber},
                          {"Their numbers", "links", "links"}}};
  for (const auto& [peer, links] : links_to) {
    table.rows.push_back({Given(peer), Count(links.size()), Join(links, " ")});
  }
  return table;
}

using CpuRanges = std::vector<std::pair<uint64_t, uint64_t>>;

// From Linux's form: "0-15,32-47".
CpuRanges ParseCpus(std::string_view list) {
  CpuRanges ranges;
  for (const std::string_view range : SplitList(list, ",")) {
    const std::optional<uint64_t> first = ParseCount(range.substr(0, range.find('-')));
    const std::optional<uint64_t> last = ParseCount(range.substr(range.find('-') + 1));
    if (first && last) ranges.emplace_back(*first, *last);
  }
  return ranges;
}

bool AreAllAmong(const CpuRanges& some, const CpuRanges& others) {
  return std::all_of(some.begin(), some.end(), [&](const auto& range) {
    return std::any_of(others.begin(), others.end(), [&](const auto& other) {
      return other.first <= range.first && range.second <= other.second;
    });
  });
}

}  // namespace

Section NvlinkSection(const LaunchValues& values, const DeviceInfo& device) {
  Section section{.lacks_more = !device.topology};
  if (device.topology) {
    const auto& links = device.topology->link_peers;
    if (links && links->empty()) return {.notes = {"The GPU has no active link."}};
    if (links) section.tables.push_back(LinkTable(*links));
    if (!links) section.notes.emplace_back("The driver did not say which links the GPU has.");
  }
  section.groups.push_back(
      List(values, "Traffic",
           {{"Received", "nvlrx__bytes.sum"},
            {"Of that, the program's data", "nvlrx__bytes_data_user.sum"},
            {"Sent", "nvltx__bytes.sum"},
            {"Of that, the program's data", "nvltx__bytes_data_user.sum"}},
           "All of the GPU's links, while the kernel ran. Good when most is the program's data: "
           "small accesses to a peer carry more overhead."));
  return section;
}

Section NumaSection(const DeviceInfo& device) {
  if (!device.topology) return {.lacks_more = true};
  const Topology& topology = *device.topology;
  Section section;
  section.tables.push_back(
      {.name = "numa",
       .columns = {{"PCI address", "pci_address", "pci_address"},
                   {"NUMA node", "numa_node", "numa_node", Kind::kId},
                   {"CPUs near the GPU", "local_cpus", "local_cpus"},
                   {"CPUs of the thread", "allowed_cpus", "allowed_cpus"}},
       .rows = {{Given(topology.pci_address), Maybe<int64_t>(topology.numa_node),
                 Given(topology.local_cpus), Given(topology.allowed_cpus)}},
       .is_list_of_records = true});
  const CpuRanges local = ParseCpus(topology.local_cpus);
  if (!topology.numa_node) {
    section.notes.emplace_back("The host names no NUMA node for the GPU.");
  } else if (!local.empty() && !AreAllAmong(ParseCpus(topology.allowed_cpus), local)) {
    const std::string node = std::to_string(*topology.numa_node);
    section.notes.push_back(
        "The launching thread may run far from the GPU, which slows launches and copies. `numactl "
        "--cpunodebind=" +
        node + " --membind=" + node + "` keeps it near.");
  }
  return section;
}

}  // namespace klt::viewer
