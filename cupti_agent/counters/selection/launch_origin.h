#pragma once

#include <string_view>

namespace klt::agent {

// Inside a launch's callback: whether PyTorch or JAX launches one of its own kernels, or one of
// NVIDIA's libraries does so for them. An extension's or a Triton kernel is the program's own.
bool IsLaunchedByFramework();

// These go by the name. torch.compile wrote the kernel.
bool IsGeneratedKernel(std::string_view symbol);
// PyTorch fills a tensor with one value.
bool IsFillKernel(std::string_view symbol);
// It fills one with one value or with random numbers.
bool IsInitialisingKernel(std::string_view symbol);
// It converts one to half precision.
bool IsCastKernel(std::string_view symbol);

}  // namespace klt::agent
