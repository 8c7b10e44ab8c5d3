#include "cupti_agent/counters/selection/launch_origin.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <initializer_list>

#include "cupti_agent/python/loaded_library.h"
#include "cupti_agent/tracing/stack_recorder.h"

namespace klt::agent {
namespace {

bool StartsWithAny(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

std::string_view LibraryAt(uintptr_t address) {
  Dl_info found{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives addresses as numbers.
  if (dladdr(reinterpret_cast<void*>(address), &found) == 0) return "";
  const std::string_view path = found.dli_fname;
  return path.substr(path.rfind('/') + 1);
}

}  // namespace

Launcher FindLauncher() {
  constexpr std::string_view kPyTorch = "libtorch_cuda";
  constexpr std::string_view kJax = "xla_cuda_plugin";
  const ReturnAddresses stack = ReturnAddresses::OfThisThread();
  for (const uintptr_t address : stack.all()) {
    const std::string_view library = LibraryAt(address);
    if (StartsWithAny(library, {"libkernelight", "libcupti.", "libcuda.", "libcudart"})) continue;
    if (StartsWithAny(library, {kPyTorch, kJax})) return Launcher::kFramework;
    const bool is_library = StartsWithAny(library, {"libcublas", "libcudnn", "libcufft",
                                                    "libcusolver", "libcusparse"}) &&
                            (LoadedLibrary::Named(kPyTorch) || LoadedLibrary::Named(kJax));
    return is_library ? Launcher::kLibrary : Launcher::kProgram;
  }
  return Launcher::kProgram;
}

bool IsGeneratedKernel(std::string_view symbol) {
  return StartsWithAny(symbol,
                       {"triton_poi_", "triton_red_", "triton_per_", "triton_tem_", "triton_for_"});
}

bool IsSelfContainedKernel(std::string_view symbol) {
  const auto has = [&](std::string_view part) { return symbol.find(part) != symbol.npos; };
  // Of XLA's fusions, those with other prefixes may be collectives.
  if (has("fusion") && StartsWithAny(symbol, {"loop_", "input_", "gemm_"})) return true;
  // The names of files are those of PyTorch's anonymous namespaces.
  constexpr std::array kParts = {"fmha_cutlass", "_SoftMax_cu_", "_Indexing_cu_",
                                 "_RangeFactories_cu_"};
  return IsGeneratedKernel(symbol) || std::ranges::any_of(kParts, has) ||
         StartsWithAny(symbol, {"_ZN2at6native", "_ZN14at_cuda_detail", "_ZN13pytorch_flash",
                                "_ZN3cub", "wrapped_"});
}

bool IsFillKernel(std::string_view symbol) { return symbol.find("FillFunctor") != symbol.npos; }

bool IsInitialisingKernel(std::string_view symbol) {
  return IsFillKernel(symbol) || symbol.find("distribution_elementwise") != symbol.npos;
}

bool IsCastKernel(std::string_view symbol) {
  return symbol.find("float16_copy_kernel_cuda") != symbol.npos;
}

bool IsMultiTensorKernel(std::string_view symbol) {
  return symbol.find("multi_tensor_apply_kernel") != symbol.npos;
}

}  // namespace klt::agent
