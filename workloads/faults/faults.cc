// A pair of kernels for each kernel rule of `kernelight diagnose`. --variant NAME runs one pair.
// --size is the side of the square that the input makes.
#include "workloads/faults/faults.h"

#include <array>
#include <cmath>

namespace faults {
namespace {

int CountSms() {
  int sms = 0;
  workload::Check(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0), "find a GPU");
  return sms;
}

std::vector<float> SmallIntegers(int count) {
  std::vector<float> values(count);
  workload::FillWithSmallIntegers(values.data(), count, 1);
  return values;
}

std::vector<float> Download(const float* memory, int count) {
  std::vector<float> values(count);
  const workload::Pinned pinned(values);
  workload::Copy(values.data(), memory, count);
  return values;
}

bool IsClose(float value, float expected) {
  return std::fabs(value - expected) <= 1e-3F * (1 + std::fabs(expected));
}

}  // namespace

Bench::Bench(const workload::Options& options)
    : options(options),
      side(options.size),
      count(side * side),
      sms(CountSms()),
      values(SmallIntegers(count)),
      in(workload::Upload(values)),
      out(workload::AllocateOnDevice(count)),
      kept_(workload::AllocateOnDevice(count)) {}

Bench::~Bench() {
  cudaFree(in);
  cudaFree(out);
  cudaFree(kept_);
}

bool Bench::Compare(const Launch& fault, const Launch& fixed, int outputs,
                    const Expected& expected) const {
  const double fault_us = MedianMicroseconds(fault);
  workload::Copy(kept_, out, outputs);
  const double fixed_us = MedianMicroseconds(fixed);
  std::printf("%9.1f us, fixed %7.1f us: %5.1f times as fast\n", fault_us, fixed_us,
              fault_us / fixed_us);

  const std::vector<float> of_fault = Download(kept_, outputs);
  const std::vector<float> of_fixed = Download(out, outputs);
  const int step = outputs / 1000 | 1;  // Odd, so that it meets every lane.
  for (int i = 0; i < outputs; i += step) {
    if (!IsClose(of_fixed[i], expected(i))) return false;
  }
  return std::equal(of_fault.begin(), of_fault.end(), of_fixed.begin(), IsClose);
}

double Bench::MedianMicroseconds(const Launch& launch) const {
  workload::Check(cudaMemset(out, 0, count * sizeof(float)), "clear GPU memory");
  for (int i = 0; i < options.warmup; ++i) launch();
  std::vector<cudaEvent_t> events(options.repeat + 1);
  for (cudaEvent_t& event : events) workload::Check(cudaEventCreate(&event), "create an event");
  cudaEventRecord(events[0]);
  for (int i = 0; i < options.repeat; ++i) {
    launch();
    cudaEventRecord(events[i + 1]);
  }
  workload::Synchronize();
  std::vector<float> times_ms(options.repeat);
  for (int i = 0; i < options.repeat; ++i) {
    workload::Check(cudaEventElapsedTime(&times_ms[i], events[i], events[i + 1]), "read the time");
  }
  for (cudaEvent_t event : events) cudaEventDestroy(event);
  std::sort(times_ms.begin(), times_ms.end());
  return 1e3 * times_ms[times_ms.size() / 2];
}

}  // namespace faults

namespace {

struct Pair {
  const char* name;
  bool (*run)(const faults::Bench&);
};

constexpr auto kPairs = std::to_array<Pair>({{"uncoalesced_access", faults::UncoalescedAccess},
                                             {"array_of_structs", faults::ArrayOfStructs},
                                             {"bank_conflicts", faults::BankConflicts},
                                             {"divergence", faults::Divergence},
                                             {"local_memory", faults::LocalMemory},
                                             {"fp64", faults::Fp64},
                                             {"small_grid", faults::SmallGrid},
                                             {"tail_effect", faults::TailEffect},
                                             {"low_occupancy", faults::LowOccupancy},
                                             {"atomic_contention", faults::AtomicContention},
                                             {"barrier_stalls", faults::BarrierStalls},
                                             {"low_reuse", faults::LowReuse},
                                             {"memory_latency", faults::MemoryLatency},
                                             {"dependency_stalls", faults::DependencyStalls}});

constexpr int kSizeStep = 256;
constexpr int kLargestSize = 16384;  // The kernels index bytes with int.

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> variants = {"all"};
  for (const Pair& pair : kPairs) variants.emplace_back(pair.name);
  const workload::Options options = workload::ParseOptions(
      argc, argv, {.size = 4096, .warmup = 1, .repeat = 5, .variant = "all"}, variants);
  if (options.size % kSizeStep != 0 || options.size > kLargestSize) {
    std::fprintf(stderr, "%s: --size is a multiple of %d, up to %d\n", argv[0], kSizeStep,
                 kLargestSize);
    return 2;
  }
  const faults::Bench bench(options);
  bool correct = true;
  for (const Pair& pair : kPairs) {
    if (options.variant != "all" && options.variant != pair.name) continue;
    const workload::Range range(pair.name);
    std::printf("%-18s", pair.name);
    if (pair.run(bench)) continue;
    std::printf("%s: RESULT IS WRONG\n", pair.name);
    correct = false;
  }
  return workload::Conclude("faults", options, correct);
}
