#pragma once

#include <string_view>

namespace klt::agent {

// Whose code launches a kernel. Those of an extension and of Triton are the program's own.
enum class Launcher {
  kProgram,
  kFramework,  // PyTorch or JAX.
  kLibrary,    // One of NVIDIA's, such as cuBLAS, in a process that has a framework.
};

// Inside the callback of a launch, or of another call.
Launcher FindLauncher();

// These go by the name. torch.compile wrote the kernel.
bool IsGeneratedKernel(std::string_view symbol);
// A framework's arithmetic, which waits for no other kernel, copy or thread.
bool IsSelfContainedKernel(std::string_view symbol);
// PyTorch fills a tensor with one value.
bool IsFillKernel(std::string_view symbol);
// It fills one with one value or with random numbers.
bool IsInitialisingKernel(std::string_view symbol);
// It converts one to half precision.
bool IsCastKernel(std::string_view symbol);
// It works on a list of tensors, and takes several launches for a long one.
bool IsMultiTensorKernel(std::string_view symbol);

}  // namespace klt::agent
