#include "viewer_cli/analysis/communication.h"

#include "proto/kernel_name.h"

namespace klt::viewer {

bool IsCommunication(const std::string& symbol) { return WaitsForPeers(symbol); }

}  // namespace klt::viewer
