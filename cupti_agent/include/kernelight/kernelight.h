/* Record a part of your own program. Link kernelight::agent, from find_package(kernelight).
 *
 *   if (kernelight_start("--set basic -o solver.klt") != KERNELIGHT_OK) {
 *     fprintf(stderr, "%s\n", kernelight_last_error());
 *   }
 *   solve();
 *   kernelight_stop();
 *
 * Every function may be called from any thread. None throws, aborts or writes to stdout.
 */
#ifndef KERNELIGHT_KERNELIGHT_H_
#define KERNELIGHT_KERNELIGHT_H_

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTNEXTLINE(modernize-use-using): this is a C header. */
typedef enum kernelight_status {
  KERNELIGHT_OK = 0,
  KERNELIGHT_BAD_OPTIONS = 1,
  /* Also when the program runs under `kernelight record`, which then records all of it. */
  KERNELIGHT_ALREADY_RECORDING = 2,
  KERNELIGHT_NOT_RECORDING = 3,
  /* The file exists and there was no -f, or it could not be written. */
  KERNELIGHT_OUTPUT_FAILED = 4,
  /* No driver, no usable CUPTI, another profiler holds it, or busy threads kept it out. */
  KERNELIGHT_UNAVAILABLE = 5,
  KERNELIGHT_INTERNAL_ERROR = 6
} kernelight_status;

/* Starts a recording, before or after CUDA has started. `options` are those of `kernelight record`,
 * split as a shell would; NULL means the defaults. While other threads are in CUDA calls without
 * any pause, the first start of a process fails after 5 seconds, and can be tried again. */
kernelight_status kernelight_start(const char* options);

/* Ends the recording and completes its file. Waits for GPU work that is still running, until none
 * has ended for 10 seconds; what has not finished by then is counted as untimed. A recording that
 * is never stopped ends when the process exits. */
kernelight_status kernelight_stop(void);

/* The cause of this thread's latest failure and how to fix it; "" if its latest call succeeded.
 * Valid until the thread's next call of kernelight_start or kernelight_stop. */
const char* kernelight_last_error(void);

/* Mark one step of the program's loop for --replay-mode step or range, in place of --step NAME.
 * Call both on one thread. The trace shows a range "step" in the domain "Kernelight". */
void kernelight_step_begin(void);
void kernelight_step_end(void);

#ifdef __cplusplus
} /* extern "C" */

namespace kernelight {

/* Records for as long as it lives. */
class ScopedRecording {
 public:
  explicit ScopedRecording(const char* options = nullptr) : status_(kernelight_start(options)) {}
  ~ScopedRecording() {
    if (status_ == KERNELIGHT_OK) kernelight_stop();
  }
  ScopedRecording(const ScopedRecording&) = delete;
  ScopedRecording& operator=(const ScopedRecording&) = delete;

  kernelight_status status() const { return status_; }

 private:
  kernelight_status status_;
};

/* One step, for as long as it lives. */
class ScopedStep {
 public:
  ScopedStep() { kernelight_step_begin(); }
  ~ScopedStep() { kernelight_step_end(); }
  ScopedStep(const ScopedStep&) = delete;
  ScopedStep& operator=(const ScopedStep&) = delete;
};

} /* namespace kernelight */
#endif

#endif /* KERNELIGHT_KERNELIGHT_H_ */
