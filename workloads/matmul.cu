// C = A x B for square float matrices: straight from global memory, and through shared tiles.
#include <vector>

#include "workloads/workload.h"

constexpr int kTile = 16;

__global__ void matmul_naive(const float* a, const float* b, float* c, int n) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n || column >= n) return;
  float sum = 0;
  for (int k = 0; k < n; ++k) {
    sum += a[row * n + k] * b[k * n + column];
  }
  c[row * n + column] = sum;
}

// Each element is loaded once for a block rather than once for a thread: 16 times fewer loads.
__global__ void matmul_tiled(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[kTile][kTile];
  __shared__ float b_tile[kTile][kTile];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int row = blockIdx.y * kTile + y;
  const int column = blockIdx.x * kTile + x;
  float sum = 0;
  for (int offset = 0; offset < n; offset += kTile) {
    a_tile[y][x] = row < n && offset + x < n ? a[row * n + offset + x] : 0;
    b_tile[y][x] = offset + y < n && column < n ? b[(offset + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < kTile; ++k) {
      sum += a_tile[y][k] * b_tile[k][x];
    }
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}

namespace {

using Matrix = std::vector<float>;
using Kernel = void (*)(const float*, const float*, float*, int);

constexpr int kLargestSize = 32768;  // The kernels index with int.

std::vector<double> Multiply(const Matrix& matrix, const std::vector<double>& vector) {
  const size_t n = vector.size();
  std::vector<double> product(n);
  for (size_t row = 0; row < n; ++row) {
    for (size_t k = 0; k < n; ++k) product[row] += matrix[row * n + k] * vector[k];
  }
  return product;
}

// Freivalds' check: A(Bv) = Cv takes n^2 steps instead of n^3, and every element of C counts.
bool IsProduct(const Matrix& a, const Matrix& b, const Matrix& c, int n) {
  std::vector<double> probe(n);
  for (int i = 0; i < n; ++i) probe[i] = 1 + i % 97;
  return Multiply(a, Multiply(b, probe)) == Multiply(c, probe);
}

std::vector<Matrix> MultiplyOnGpu(const Matrix& a, const Matrix& b,
                                  const std::vector<Kernel>& kernels,
                                  const workload::Options& options) {
  std::vector<Matrix> products(kernels.size(), Matrix(a.size()));
  std::vector<float*> device_products(kernels.size());
  float* device_a = nullptr;
  float* device_b = nullptr;

  const workload::Range whole("Matrix Multiplication");
  {
    const workload::Range range("Memory Allocation");
    device_a = workload::AllocateOnDevice(a.size());
    device_b = workload::AllocateOnDevice(b.size());
    for (float*& product : device_products) product = workload::AllocateOnDevice(a.size());
  }
  {
    const workload::Range range("Memory Copy H2D");
    workload::Copy(device_a, a.data(), a.size());
    workload::Copy(device_b, b.data(), b.size());
  }
  {
    const workload::Range range("Kernel Execution");
    const int blocks = workload::BlocksFor(options.size, kTile);
    for (size_t k = 0; k < kernels.size(); ++k) {
      for (int launch = 0; launch < options.warmup + options.repeat; ++launch) {
        kernels[k]<<<dim3(blocks, blocks), dim3(kTile, kTile)>>>(device_a, device_b,
                                                                 device_products[k], options.size);
      }
    }
    workload::Synchronize();
  }
  {
    const workload::Range range("Memory Copy D2H");
    for (size_t k = 0; k < kernels.size(); ++k) {
      workload::Copy(products[k].data(), device_products[k], a.size());
    }
  }
  {
    const workload::Range range("Memory Deallocation");
    cudaFree(device_a);
    cudaFree(device_b);
    for (float* product : device_products) cudaFree(product);
  }
  return products;
}

}  // namespace

int main(int argc, char** argv) {
  const workload::Options options = workload::ParseOptions(
      argc, argv, {.size = 1024, .warmup = 1, .repeat = 5, .variant = "both"},
      {"both", "naive", "tiled"});
  const int n = options.size;
  if (n > kLargestSize) {
    std::fprintf(stderr, "%s: --size is at most %d\n", argv[0], kLargestSize);
    return 2;
  }
  std::vector<Kernel> kernels;
  if (options.variant != "tiled") kernels.push_back(matmul_naive);
  if (options.variant != "naive") kernels.push_back(matmul_tiled);

  Matrix a(static_cast<size_t>(n) * n);
  Matrix b(a.size());
  workload::FillWithSmallIntegers(a.data(), a.size(), 1);
  workload::FillWithSmallIntegers(b.data(), b.size(), 2);
  bool correct = true;
  for (const Matrix& c : MultiplyOnGpu(a, b, kernels, options)) {
    correct = correct && IsProduct(a, b, c, n);
  }
  return workload::Conclude("matmul", options, correct);
}
