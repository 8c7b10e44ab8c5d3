// Which libcupti to load. The choice binds the whole process: the loader gives the library to
// everyone who asks for its soname later, such as a PyTorch that is imported after CUDA has
// started.
#pragma once

#include <cstdint>
#include <string>

namespace klt {

struct OpenedCupti {
  void* handle = nullptr;
  std::string path{};
  uint32_t version = 0;
};

// Opens the best CUPTI that Kernelight can use, and leaves no other loaded. Throws Failure, with
// what is wrong with the best one if there are only unfit ones.
OpenedCupti OpenFitCupti(uint32_t driver_version);

}  // namespace klt
