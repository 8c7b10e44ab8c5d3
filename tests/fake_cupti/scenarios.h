// Programs for the fake GPU that need more than fake_program's steps can say: structs of NVTX's,
// and records of the rarer kinds. `fake_scenarios NAME...` runs them in turn.
#pragma once

#include <map>
#include <string>

namespace klt::fake {

using Scenarios = std::map<std::string, void (*)()>;

Scenarios NvtxScenarios();
Scenarios OtherWorkScenarios();

}  // namespace klt::fake
