#include "viewer_cli/report/kernel_index.h"

#include <algorithm>

#include "viewer_cli/model/wording.h"
#include "viewer_cli/report/kernel_names.h"

namespace klt::viewer::report {

KernelIndex::KernelIndex(const Trace& trace)
    : trace_(trace), entries_(trace.kernels.size()), numbers_(trace.kernels.size()) {
  std::vector<Values> durations_ns(trace.kernels.size());
  for (const GpuWork& item : trace.work) {
    if (!item.is_kernel) continue;
    Entry& entry = entries_[item.detail];
    if (entry.launches++ == 0) entry.work = item.id;
    entry.graph_launches += item.graph_node != 0 ? 1 : 0;
    if (item.timing != Timing::kUntimed)
      durations_ns[item.detail].push_back(item.time.duration_ns());
  }
  for (const Counters& launch : trace.counters) {
    entries_[launch.kernel].is_profiled = true;
    entries_[launch.kernel].is_group = launch.is_group();
  }
  for (uint32_t kernel = 0; kernel < entries_.size(); ++kernel) {
    entries_[kernel].kernel = kernel;
    entries_[kernel].times = Summarize(std::exchange(durations_ns[kernel], {}));
  }
  std::erase_if(entries_,
                [](const Entry& entry) { return entry.launches == 0 && !entry.is_profiled; });
  const auto cost = [](const Entry& entry) { return entry.times ? entry.times->total : -1; };
  std::stable_sort(entries_.begin(), entries_.end(),
                   [&](const Entry& a, const Entry& b) { return cost(a) > cost(b); });
  std::set<std::string_view> symbols;
  for (const Entry& entry : entries_) symbols.insert(trace.KernelName(entry.kernel));
  names_ = DistinctKernelNames(symbols);
  for (const bool is_profiled : {true, false}) {
    for (size_t number = 0; number < entries_.size(); ++number) {
      if (entries_[number].is_profiled != is_profiled) continue;
      const uint32_t kernel = entries_[number].kernel;
      const std::string_view symbol = trace.KernelName(kernel);
      numbers_[kernel] = number;
      by_name_[{symbol, std::nullopt}].push_back(number);
      by_name_[{symbol, DimensionsText(trace.kernels[kernel].shape.grid)}].push_back(number);
    }
  }
}

std::string KernelIndex::NameOf(std::string_view symbol) const {
  const auto found = names_.find(symbol);
  return found != names_.end() ? found->second : PageKernelName(symbol);
}

std::optional<size_t> KernelIndex::Find(std::string_view symbol, const Clues& clues) const {
  const auto found = by_name_.find({symbol, clues.grid});
  if (found == by_name_.end()) return std::nullopt;
  for (const size_t number : found->second) {
    const Kernel& kernel = trace_.kernels[entries_[number].kernel];
    if ((!clues.block || *clues.block == DimensionsText(kernel.shape.block)) &&
        clues.code_variant.value_or(kernel.code_variant) == kernel.code_variant) {
      return number;
    }
  }
  return std::nullopt;
}

std::optional<size_t> KernelIndex::Find(std::string_view symbol, const LaunchShape& shape,
                                        std::optional<uint32_t> code_variant) const {
  const auto found = by_name_.find({symbol, DimensionsText(shape.grid)});
  if (found == by_name_.end()) return std::nullopt;
  const auto rest = [](const LaunchShape& each) {
    return std::tie(each.block, each.cluster, each.registers_per_thread, each.static_shared_bytes,
                    each.dynamic_shared_bytes, each.local_bytes_per_thread);
  };
  for (const size_t number : found->second) {
    const Kernel& kernel = trace_.kernels[entries_[number].kernel];
    if (rest(kernel.shape) == rest(shape) &&
        code_variant.value_or(kernel.code_variant) == kernel.code_variant) {
      return number;
    }
  }
  return std::nullopt;
}

}  // namespace klt::viewer::report
