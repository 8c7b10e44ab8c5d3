#include "cupti_agent/counters/profilers/stall_sampler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <string_view>

namespace klt::agent {
namespace {

constexpr std::string_view kReasonPrefix = "smsp__pcsamp_warps_issue_stalled_";
constexpr size_t kRecordsAtOnce = 4096;
// With 132 SMs, this tells a line's share to about 0.1 point.
constexpr int64_t kSamplesPerSm = 2048;
constexpr int64_t kCyclesPerNs = 2;
// The default is 512 MB, which takes long to allocate and may not be free.
constexpr size_t kHardwareBufferBytes = size_t{8} << 20;

uint32_t PeriodExponent(int64_t duration_ns) {
  const auto period =
      static_cast<uint64_t>(std::max<int64_t>(duration_ns, 0)) * kCyclesPerNs / kSamplesPerSm;
  return std::clamp<uint32_t>(std::bit_width(period), 5, 31);
}

CUpti_PCSamplingConfigurationInfo Setting(CUpti_PCSamplingConfigurationAttributeType type) {
  CUpti_PCSamplingConfigurationInfo info{};
  info.attributeType = type;
  return info;
}

}  // namespace

StallSampler::StallSampler(const CuptiLibrary& cupti, CUcontext context, int64_t duration_ns)
    : cupti_(cupti), context_(context), period_exponent_(PeriodExponent(duration_ns)) {
  auto enable = KLT_PC_SAMPLING_PARAMS(CUpti_PCSamplingEnableParams);
  enable.ctx = context_;
  cupti_.PCSamplingEnable(&enable);
  try {
    FindReasons();
    Configure();
    auto start = KLT_PC_SAMPLING_PARAMS(CUpti_PCSamplingStartParams);
    start.ctx = context_;
    cupti_.PCSamplingStart(&start);
  } catch (...) {
    Disable();
    throw;
  }
}

StallSampler::~StallSampler() { Disable(); }

void StallSampler::Disable() {
  auto params = KLT_PC_SAMPLING_PARAMS(CUpti_PCSamplingDisableParams);
  params.ctx = context_;
  cupti_.PCSamplingDisable.Tolerate(&params);
}

void StallSampler::FindReasons() {
  size_t count = 0;
  auto how_many = KLT_PC_SAMPLING_PARAMS(CUpti_PCSamplingGetNumStallReasonsParams);
  how_many.ctx = context_;
  how_many.numStallReasons = &count;
  cupti_.PCSamplingGetNumStallReasons(&how_many);

  std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE>> names(count);
  std::vector<char*> name_pointers(count);
  for (size_t i = 0; i < count; ++i) name_pointers[i] = names[i].data();
  std::vector<uint32_t> indices(count);
  auto which = KLT_PC_SAMPLING_PARAMS(CUpti_PCSamplingGetStallReasonsParams);
  which.ctx = context_;
  which.numStallReasons = count;
  which.stallReasonIndex = indices.data();
  which.stallReasons = name_pointers.data();
  cupti_.PCSamplingGetStallReasons(&which);
  for (size_t i = 0; i < count; ++i) {
    if (!std::string_view(name_pointers[i]).starts_with(kReasonPrefix)) continue;  // Totals.
    metric_of_reason_[indices[i]] = metrics_.size();
    metrics_.push_back({name_pointers[i], "warp"});
  }

  reasons_.resize(kRecordsAtOnce * count);
  records_.resize(kRecordsAtOnce);
  for (size_t i = 0; i < kRecordsAtOnce; ++i) {
    records_[i].size = sizeof(CUpti_PCSamplingPCData);
    records_[i].stallReason = reasons_.data() + i * count;
  }
}

void StallSampler::Configure() {
  data_.size = sizeof data_;
  data_.collectNumPcs = records_.size();
  data_.pPcData = records_.data();
  std::array settings = {
      Setting(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER),
      Setting(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD),
      Setting(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE),
      Setting(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL),
      Setting(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE)};
  settings[0].attributeData.samplingDataBufferData.samplingDataBuffer = &data_;
  settings[1].attributeData.samplingPeriodData.samplingPeriod = period_exponent_;
  settings[2].attributeData.collectionModeData.collectionMode =
      CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED;
  settings[3].attributeData.enableStartStopControlData.enableStartStopControl = 1;
  settings[4].attributeData.hardwareBufferSizeData.hardwareBufferSize = kHardwareBufferBytes;
  auto params = KLT_PC_SAMPLING_PARAMS(CUpti_PCSamplingConfigurationInfoParams);
  params.ctx = context_;
  params.numAttributes = settings.size();
  params.pPCSamplingConfigurationInfo = settings.data();
  cupti_.PCSamplingSetConfigurationAttribute(&params);
}

void StallSampler::TakeRecords(InstructionTable& table) {
  for (size_t i = 0; i < std::min(size_t{data_.totalNumPcs}, records_.size()); ++i) {
    const CUpti_PCSamplingPCData& record = records_[i];
    for (size_t j = 0; j < record.stallReasonCount; ++j) {
      const CUpti_PCSamplingStallReason& reason = record.stallReason[j];
      const auto metric = metric_of_reason_.find(uint32_t{reason.pcSamplingStallReasonIndex});
      if (metric == metric_of_reason_.end()) continue;
      table.Add(record.cubinCrc, record.functionName, record.pcOffset, metric->second,
                reason.samples);
    }
  }
  data_.totalNumPcs = 0;
}

std::vector<InstructionValues> StallSampler::Finish() {
  auto stop = KLT_PC_SAMPLING_PARAMS(CUpti_PCSamplingStopParams);
  stop.ctx = context_;
  cupti_.PCSamplingStop(&stop);
  InstructionTable table({.method = InstructionMethod::kSampled,
                          .metrics = metrics_,
                          .sample_period_cycles = uint32_t{1} << period_exponent_});
  auto more = KLT_PC_SAMPLING_PARAMS(CUpti_PCSamplingGetDataParams);
  more.ctx = context_;
  more.pcSamplingData = &data_;
  do {
    TakeRecords(table);
    cupti_.PCSamplingGetData(&more);
  } while (data_.totalNumPcs > 0);
  return table.Functions();
}

}  // namespace klt::agent
