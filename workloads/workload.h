// What the workloads share: options, error checks and NVTX ranges.
#pragma once

#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace workload {

struct Options {
  int size = 0;
  int warmup = 0;
  int repeat = 0;
  std::string variant;
};

[[noreturn]] inline void ExitWithUsage(const char* program, const Options& defaults,
                                       const std::vector<std::string>& variants, int status) {
  std::string choices;
  for (const std::string& variant : variants) choices += (choices.empty() ? "" : "|") + variant;
  std::fprintf(status == 0 ? stdout : stderr,
               "usage: %s [--variant %s] [--size N] [--warmup N] [--repeat N]\n"
               "defaults: --variant %s --size %d --warmup %d --repeat %d\n",
               program, choices.c_str(), defaults.variant.c_str(), defaults.size, defaults.warmup,
               defaults.repeat);
  std::exit(status);
}

// Returns -1 for anything but a whole number that fits.
inline int ParseNumber(const std::string& text) {
  const bool is_number =
      !text.empty() && text.size() <= 9 && text.find_first_not_of("0123456789") == text.npos;
  return is_number ? std::stoi(text) : -1;
}

inline Options ParseOptions(int argc, char** argv, const Options& defaults,
                            const std::vector<std::string>& variants) {
  Options options = defaults;
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    if (word == "--help" || word == "-h") ExitWithUsage(argv[0], defaults, variants, 0);
    const size_t equals = word.find('=');
    const std::string flag = word.substr(0, equals);
    const std::string value =
        equals != word.npos ? word.substr(equals + 1) : (i + 1 < argc ? argv[++i] : "");
    bool valid = false;
    if (flag == "--size") valid = (options.size = ParseNumber(value)) > 0;
    if (flag == "--warmup") valid = (options.warmup = ParseNumber(value)) >= 0;
    if (flag == "--repeat") valid = (options.repeat = ParseNumber(value)) > 0;
    if (flag == "--variant") {
      options.variant = value;
      valid = std::find(variants.begin(), variants.end(), value) != variants.end();
    }
    if (!valid) {
      std::fprintf(stderr, "%s: cannot use %s '%s'\n", argv[0], flag.c_str(), value.c_str());
      ExitWithUsage(argv[0], defaults, variants, 2);
    }
  }
  return options;
}

inline void Check(cudaError_t error, const char* action) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "cannot %s: %s\n", action, cudaGetErrorString(error));
  std::exit(1);
}

// Lets the kernel have `share` of the most shared memory that a block can, and returns the bytes.
template <typename Kernel>
int AllowSharedMemory(Kernel kernel, double share) {
  int most = 0;
  Check(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0), "find a GPU");
  const int bytes = static_cast<int>(most * share);
  Check(cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel),
                             cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
        "reserve shared memory");
  return bytes;
}

inline void Synchronize() {
  Check(cudaGetLastError(), "launch a kernel");
  Check(cudaDeviceSynchronize(), "finish the GPU's work");
}

template <typename Element = float>
Element* AllocateOnDevice(size_t count) {
  Element* memory = nullptr;
  Check(cudaMalloc(&memory, count * sizeof(Element)), "allocate GPU memory");
  return memory;
}

template <typename Element>
void Copy(Element* to, const Element* from, size_t count) {
  Check(cudaMemcpy(to, from, count * sizeof(Element), cudaMemcpyDefault), "copy");
}

// Pins a vector while it lives, so that copies run at full speed. Memory that stayed pinned would
// be saved and restored with every replay of a kernel.
class Pinned {
 public:
  template <typename Element>
  explicit Pinned(std::vector<Element>& values) : memory_(values.data()) {
    Check(cudaHostRegister(memory_, values.size() * sizeof(Element), cudaHostRegisterDefault),
          "pin host memory");
  }
  ~Pinned() { cudaHostUnregister(memory_); }
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;

 private:
  void* memory_;
};

template <typename Element>
Element* Upload(std::vector<Element>& values) {
  auto* memory = AllocateOnDevice<Element>(values.size());
  const Pinned pinned(values);
  Copy(memory, values.data(), values.size());
  return memory;
}

constexpr int BlocksFor(int count, int per_block) { return (count + per_block - 1) / per_block; }

// Whole numbers from -4 to 3. Sums of their products are exact in floats, so results can be
// compared exactly.
inline void FillWithSmallIntegers(float* values, size_t count, unsigned seed) {
  for (size_t i = 0; i < count; ++i) {
    seed = seed * 1664525U + 1013904223U;
    values[i] = static_cast<float>(static_cast<int>(seed >> 29) - 4);
  }
}

// Prints the outcome and returns the exit status.
inline int Conclude(const char* name, const Options& options, bool correct) {
  std::printf("%s (%s, size %d): %s\n", name, options.variant.c_str(), options.size,
              correct ? "result is correct" : "RESULT IS WRONG");
  return correct ? 0 : 1;
}

class Range {
 public:
  explicit Range(const char* name) { nvtxRangePushA(name); }
  ~Range() { nvtxRangePop(); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
};

}  // namespace workload
