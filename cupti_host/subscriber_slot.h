#pragma once

#include "cupti_host/cupti_library.h"

namespace klt {

// Takes the process's one subscriber slot. Throws Failure, naming the holder if another profiler
// has it.
CUpti_SubscriberHandle TakeSubscriberSlot(const CuptiLibrary& cupti, CUpti_CallbackFunc callback);

}  // namespace klt
