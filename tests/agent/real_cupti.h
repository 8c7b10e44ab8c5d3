#pragma once

#include <cstdlib>

#include "cupti_host/cupti_library.h"

namespace klt {

// The toolkit's CUPTI, whose host API needs no GPU.
inline const CuptiLibrary& RealCupti() {
  setenv("KERNELIGHT_CUPTI", KERNELIGHT_REAL_CUPTI, /*overwrite=*/1);
  const CuptiLibrary& cupti = CuptiLibrary::Load(/*driver_version=*/0);
  unsetenv("KERNELIGHT_CUPTI");
  return cupti;
}

}  // namespace klt
