#pragma once

#include "cupti_agent/nccl/plugin/hooks.h"

namespace klt::agent {

// Makes ours the plugin that NCCL finds by default, unless it would find another. No variable is
// set, so a plugin that NCCL_PROFILER_PLUGIN names, however late, is the one that NCCL takes.
void OfferNcclPlugin(NcclHooks hooks);

}  // namespace klt::agent
