#include "viewer_cli/trace/profile_loader.h"

#include <algorithm>

#include "viewer_cli/trace/column_values.h"

namespace klt::viewer {
namespace {

constexpr uint64_t kLongestSampleNs = uint64_t{1} << 36;
constexpr size_t kCopyBytesPerBlock = 1024;
constexpr size_t kCopyBytesPerValue = 256;

}  // namespace

const std::vector<MetricInfo>* ProfileLoader::MetricsOf(uint32_t process, uint64_t list_id,
                                                        size_t rows, size_t values) {
  const auto& lists = outline_.recording(process).metric_lists;
  const auto found = lists.find(list_id);
  if (found == lists.end()) return nullptr;
  const std::vector<MetricInfo>& metrics = trace_.metric_lists[found->second];
  return rows * metrics.size() == values ? &metrics : nullptr;
}

// Each block gets its own copy of the names that it refers to, which a tiny block must not be able
// to multiply without end.
bool ProfileLoader::MayCopy(const std::vector<MetricInfo>& metrics, size_t other_bytes,
                            size_t values) {
  spare_copy_bytes_ += kCopyBytesPerBlock + kCopyBytesPerValue * values;
  size_t bytes = other_bytes + metrics.size() * sizeof(MetricInfo);
  for (const MetricInfo& metric : metrics) {
    if (bytes > spare_copy_bytes_) return false;
    bytes += metric.name.size() + metric.unit.size();
  }
  if (bytes > spare_copy_bytes_) return false;
  spare_copy_bytes_ -= bytes;
  return true;
}

bool ProfileLoader::Add(uint32_t process, const pb::InstructionColumns& block) {
  const int rows = block.offset_delta_size();
  const auto* metrics = MetricsOf(process, block.metric_list_id(), rows, block.value_size());
  if (metrics == nullptr) return false;
  if (!pb::InstructionMethod_IsValid(block.method())) return true;
  const uint32_t function = outline_.TextOf(outline_.recording(process), block.function_id());
  if (!MayCopy(*metrics, trace_.texts[function].size(), block.value_size())) return false;
  instructions_[{{process, block.correlation()}, block.graph_node()}].push_back(
      {.method = static_cast<InstructionMethod>(block.method()),
       .stand_in_correlation = block.stand_in_correlation(),
       .cubin_id = block.cubin_id(),
       .function = trace_.texts[function],
       .metrics = *metrics,
       .offsets = RunningSums(block.offset_delta(), rows),
       .values = {block.value().begin(), block.value().end()},
       .sample_period_cycles = block.sample_period_cycles()});
  return true;
}

bool ProfileLoader::Add(const pb::CubinPiece& piece) {
  if (piece.offset() >= piece.cubin_bytes()) return false;
  Cubin& cubin = cubins_[piece.cubin_id()];
  cubin.bytes = piece.cubin_bytes();
  cubin.pieces[piece.offset()] = piece.content();
  return true;
}

std::optional<Samples> ProfileLoader::SamplesOf(uint32_t process, const pb::Samples& samples) {
  const auto& durations = samples.duration_ns();
  const auto* metrics =
      MetricsOf(process, samples.metric_list_id(), durations.size(), samples.value_size());
  const auto is_too_long = [](uint64_t ns) { return ns > kLongestSampleNs; };
  if (metrics == nullptr || std::any_of(durations.begin(), durations.end(), is_too_long) ||
      !MayCopy(*metrics, 0, samples.value_size())) {
    return std::nullopt;
  }
  return Samples{.metrics = *metrics,
                 .start_ns = std::clamp<int64_t>(samples.start_ns(), INT64_MIN / 4, INT64_MAX / 4),
                 .durations_ns = {durations.begin(), durations.end()},
                 .values = {samples.value().begin(), samples.value().end()}};
}

void ProfileLoader::JoinCubin(uint64_t id) {
  const auto cubin = cubins_.extract(id);
  if (!cubin) return;
  std::string whole;
  for (const auto& [offset, content] : cubin.mapped().pieces) {
    if (offset == whole.size()) whole += content;
  }
  if (whole.size() == cubin.mapped().bytes) trace_.cubins[id] = std::move(whole);
}

void ProfileLoader::Finish() {
  for (Counters& launch : trace_.counters) {
    auto found =
        instructions_.extract({launch.launch_id().first, trace_.graph_nodes[launch.graph_node].id});
    if (found) launch.instructions = std::move(found.mapped());
    for (const InstructionValues& function : launch.instructions) JoinCubin(function.cubin_id);
  }
}

}  // namespace klt::viewer
