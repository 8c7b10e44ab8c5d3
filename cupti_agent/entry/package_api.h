// What the Python package calls beyond kernelight.h. The two ship together, so these may change.
#pragma once

#include "kernelight/kernelight.h"

extern "C" {

// The notice code of this thread's latest failure, such as "no_driver"; "" if there is none.
const char* kernelight_package_error_code(void);
// The file of the recording that this thread started last.
const char* kernelight_package_trace_path(void);
// Fails as kernelight_start would for bad options, or while this process is being recorded.
kernelight_status kernelight_package_check_start(const char* options);
int kernelight_package_has_cuda_started(void);
// Starts the driver, and fails if it has no GPU.
kernelight_status kernelight_package_find_gpu(void);

// bench/test_bed.h, one for each thread.
kernelight_status kernelight_package_open_bed(int empties_caches);
kernelight_status kernelight_package_begin_call(const char* range);
kernelight_status kernelight_package_end_call(void);
kernelight_status kernelight_package_show_code(const void* image);
kernelight_status kernelight_package_close_bed(void);

}  // extern "C"
