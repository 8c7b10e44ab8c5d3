// Runs the parts that its arguments name, in order:
//
//   hazards writer:pinned writer:ipc variable printf:3 shared:ipc
//
//   writer:KIND      starts a Writer, which goes on until the end
//   shared:KIND      a kernel counts beside that writer. It is given the address,
//   stored:KIND      finds it in device memory,
//   offset:KIND      or adds a distance to the address of device memory
//   lock:FILE        waits until no other process has passed this part, so that starts can overlap
//   times:N          how often the later parts launch their kernels, 1 at first
//
// and those of kParts. Kernels named private_* use only the process's own device memory, once_* use
// more, and waits_* wait for something that comes after their launch.
#include <cuda.h>
#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cstddef>
#include <vector>

#include "tests/gpu/hazards.h"

constexpr int kCount = 1 << 20;  // Four of the pieces that a replay saves.

__device__ int total = 5;
// They lie side by side, so the second is not aligned to 8 bytes.
__constant__ int first_step = 1;
__constant__ int second_step = 2;

template <int kUse>
__global__ void private_add(int* values) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}
__global__ void private_variable() { total += first_step + second_step; }
__global__ void private_static(int* seen) {
  static int count;
  *seen = ++count;
}
__global__ void private_chain(int*** first) { ++***first; }
// Which places it writes differs from run to run.
__global__ void private_race(int* places) {
  places[clock64() % 8 * (kCount / 8) + atomicAdd(&places[kCount - 1], 1)] += 1;
}
__global__ void private_silent(int* value) {
  if (++*value < 0) std::printf("never\n");
}

__global__ void once_printf() { std::printf("printed\n"); }
__global__ void once_direct(int* value) { ++*value; }
__global__ void once_stored(int** slot) { ++**slot; }
__global__ void once_offset(int* base, ptrdiff_t distance) { ++base[distance]; }
__global__ void once_surface(cudaSurfaceObject_t surface) {
  surf2Dwrite(surf2Dread<int>(surface, 0, 0) + 1, surface, 0, 0);
}

// Gives up after half a minute, so that a deadlock shows as a result.
__global__ void waits_for_flag(const volatile int* flag, int* met) {
  const long long start = clock64();
  while (*flag == 0 && clock64() - start < 50'000'000'000) {
  }
  *met += *flag;
}
__global__ void sets_flag(int* flag) { *flag = 1; }

namespace hazards {
namespace {

template <int kUse>
void Add(const char* name, int* values, int launches) {
  Check(cudaMemset(values, 0, kCount * sizeof(int)), "clear memory");
  for (int i = 0; i < launches; ++i) private_add<kUse><<<kCount / 256, 256>>>(values);
  Print(name, Read(values) + Read(values + kCount - 1));
}

// Two physical allocations behind one array.
int* NewMappedInts() {
  cudaFree(nullptr);
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  constexpr size_t kHalf = kCount * sizeof(int) / 2;
  CUdeviceptr address = 0;
  cuMemAddressReserve(&address, 4 * kHalf, 0, 0, 0);
  for (const size_t offset : {size_t{0}, kHalf}) {
    CUmemGenericAllocationHandle handle = 0;
    cuMemCreate(&handle, kHalf, &properties, 0);
    cuMemMap(address + offset, kHalf, 0, handle, 0);
    cuMemRelease(handle);
  }
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  cuMemSetAccess(address, 2 * kHalf, &access, 1);
  return reinterpret_cast<int*>(address);  // NOLINT(performance-no-int-to-ptr)
}

cudaStream_t NewStream() {
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream");
  return stream;
}

int* NewPoolInts(bool in_graph) {
  cudaStream_t stream = NewStream();
  void* values = nullptr;
  if (in_graph) Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "capture");
  Check(cudaMallocAsync(&values, kCount * sizeof(int), stream), "allocate from the pool");
  if (in_graph) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    Check(cudaStreamEndCapture(stream, &graph), "end the capture");
    Check(cudaGraphInstantiate(&executable, graph), "instantiate the graph");
    Check(cudaGraphLaunch(executable, stream), "launch the graph");
  }
  workload::Synchronize();
  return static_cast<int*>(values);
}

template <typename T>
T* Store(T value) {
  T* slot = workload::AllocateOnDevice<T>(1);
  workload::Copy(slot, &value, 1);
  return slot;
}

template <typename... Arguments>
void Launch(int launches, void (*kernel)(Arguments...), Arguments... arguments) {
  for (int i = 0; i < launches; ++i) kernel<<<1, 1>>>(arguments...);
}

// Launches a kernel that counts in its argument.
void Count(const char* name, int launches, void (*kernel)(int*), int* value) {
  Launch(launches, kernel, value);
  Print(name, Read(value));
}

void CountAtDistance(const char* name, int launches, int* value) {
  int* base = NewInts();
  Launch(launches, once_offset, base, value - base);
  Print(name, Read(value));
}

// The driver puts a large allocation right below the one before, so the pointer lies in device
// memory.
void CountFromOne(int launches) {
  constexpr size_t kLarge = 16 << 20;
  int* managed = nullptr;
  Check(cudaMallocManaged(&managed, kLarge * sizeof(int)), "allocate managed memory");
  *managed = 0;
  NewInts(kLarge);
  Launch(launches, once_offset, managed - 1, ptrdiff_t{1});
  Print("from-one", Read(managed));
}

void Race(int launches) {
  int* places = NewInts(kCount);
  for (int i = 0; i < launches; ++i) private_race<<<2, 1>>>(places);
  std::vector<int> seen(kCount);
  workload::Copy(seen.data(), places, kCount);
  int sum = 0;
  for (const int each : seen) sum += each;
  Print("race", sum);
}

void Surface(int launches) {
  cudaResourceDesc resource{};
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  cudaArray_t& array = resource.res.array.array;
  Check(cudaMallocArray(&array, &format, 1, 1, cudaArraySurfaceLoadStore), "allocate an array");
  int value = 0;
  cudaMemcpy2DToArray(array, 0, 0, &value, sizeof value, sizeof value, 1, cudaMemcpyHostToDevice);
  cudaSurfaceObject_t surface = 0;
  Check(cudaCreateSurfaceObject(&surface, &resource), "make a surface");
  Launch(launches, once_surface, surface);
  cudaMemcpy2DFromArray(&value, sizeof value, array, 0, 0, sizeof value, 1, cudaMemcpyDeviceToHost);
  Print("surface", value);
}

enum class Setter { kKernel, kHost };

// The first `early` launches find their flag set already, and so use only one stream.
void Wait(Setter setter, int launches, int early = 0) {
  int* met = NewInts();
  int* flags = nullptr;
  if (setter == Setter::kHost) {
    Check(cudaMallocHost(&flags, launches * sizeof(int)), "allocate pinned memory");
    std::fill_n(flags, launches, 0);
  } else {
    flags = NewInts(launches);
  }
  // Loading its code later would wait for the waiter, also without a profiler.
  cudaFuncAttributes attributes{};
  Check(cudaFuncGetAttributes(&attributes, sets_flag), "load the kernel");
  cudaStream_t first = NewStream();
  cudaStream_t second = NewStream();
  for (int i = 0; i < launches; ++i) {
    const int one = 1;
    if (i < early) workload::Copy(flags + i, &one, 1);
    workload::Synchronize();
    waits_for_flag<<<1, 1, 0, first>>>(flags + i, met);
    if (setter == Setter::kHost) {
      *static_cast<volatile int*>(flags + i) = 1;
    } else if (i >= early) {
      sets_flag<<<1, 1, 0, second>>>(flags + i);
    }
  }
  Print("met", Read(met));
}

const std::map<std::string, Launches> kParts = {
    {"plain", [](int n) { Add<0>("plain", NewInts(kCount), n); }},
    {"pool", [](int n) { Add<1>("pool", NewPoolInts(false), n); }},
    {"graph-memory", [](int n) { Add<2>("graph-memory", NewPoolInts(true), n); }},
    {"mapped", [](int n) { Add<3>("mapped", NewMappedInts(), n); }},
    {"variable",
     [](int n) {
       Launch(n, private_variable);
       int value = 0;
       Check(cudaMemcpyFromSymbol(&value, total, sizeof value), "read the variable");
       Print("variable", value);
     }},
    {"static", [](int n) { Count("static", n + 1, private_static, NewInts()); }},
    {"foreign", [](int n) { Count("foreign", n, private_silent, AddressOfForeignVariable()); }},
    {"chain",
     [](int n) {
       int* value = NewInts();
       Launch(n, private_chain, Store(Store(value)));
       Print("chain", Read(value));
     }},
    {"race", Race},
    {"silent", [](int n) { Count("silent", n, private_silent, NewInts()); }},
    {"printf",
     [](int n) {
       Launch(n, once_printf);
       workload::Synchronize();
     }},
    {"distant", [](int n) { CountAtDistance("distant", n, NewInts()); }},
    {"from-one", CountFromOne},
    {"surface", Surface},
    {"heap", UseHeap},
    {"pair", [](int n) { Wait(Setter::kKernel, n); }},
    {"late-pair", [](int n) { Wait(Setter::kKernel, n, n - 1); }},
    {"host-flag", [](int n) { Wait(Setter::kHost, n); }}};

}  // namespace
}  // namespace hazards

int main(int argc, char** argv) {
  using namespace hazards;
  std::map<std::string, std::unique_ptr<Writer>> writers;
  int launches = 1;
  for (const std::string& word : std::vector<std::string>(argv + 1, argv + argc)) {
    const std::string part = word.substr(0, word.find(':'));
    const std::string value = word.substr(word.find(':') + 1);
    if (part == "ipc-writer") return WriteOverIpc();
    if (part == "writer") {
      writers[value] = StartWriter(value);
    } else if (part == "lock") {
      cudaFree(nullptr);
      flock(open(value.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), LOCK_EX);
    } else if (part == "times") {
      launches = std::stoi(value);
    } else if (part == "shared") {
      Count(word.c_str(), launches, once_direct, writers.at(value)->spare());
    } else if (part == "stored") {
      Launch(launches, once_stored, Store(writers.at(value)->spare()));
      Print(word.c_str(), Read(writers.at(value)->spare()));
    } else if (part == "offset") {
      CountAtDistance(word.c_str(), launches, writers.at(value)->spare());
    } else {
      kParts.at(part)(launches);
    }
  }
  workload::Synchronize();
}
