// The signals of this process, and those that the user's program is to inherit.
#pragma once

#include <csignal>

namespace klt::viewer {

// From here on, a write to a closed pipe or past `ulimit -f` fails, and does not end this process.
void OutliveFailedWrites();

// From here on, the signals that could end this process wait to be taken, and it returns them with
// SIGCHLD. They stay so: a second Ctrl-C must not cut the joining of the trace short.
sigset_t HoldSignalsForProgram();

// Whether this process was started with the signal ignored, as by nohup.
bool WasIgnoredAtStart(int signal);

// For a forked child: the mask and the ignored signals that this process was started with.
void RestoreSignalsOfStart();

}  // namespace klt::viewer
