#pragma once

#include "cupti_host/cupti_library.h"
#include "proto/events.h"

namespace klt::agent {

// The numbers that activity records have for a stream. One that CUPTI cannot tell is 0.
// `is_per_thread`: the null stream stands for the thread's own, as in the _ptsz calls.
inline StreamKey PlaceOf(const CuptiLibrary& cupti, CUcontext context, CUstream stream,
                         bool is_per_thread) {
  StreamKey place;
  cupti.GetDeviceId.Tolerate(context, &place.device);
  cupti.GetContextId.Tolerate(context, &place.context);
  cupti.GetStreamIdEx.Tolerate(context, stream, static_cast<uint8_t>(is_per_thread), &place.id);
  return place;
}

}  // namespace klt::agent
