// How job launchers tell a process its place in the job.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace klt {

// torchrun, Open MPI, PMIx, MPICH and Slurm. The innermost launcher comes first: srun may start
// torchrun, which starts the ranks.
inline constexpr auto kRankVariables = std::to_array<std::string_view>(
    {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"});

inline constexpr auto kJobSizeVariables = std::to_array<std::string_view>(
    {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS"});

// This process's variables, as NAME=value.
std::vector<std::string> Environment();

// For both, `environment` holds NAME=value entries.
std::optional<uint32_t> RankIn(const std::vector<std::string>& environment);
std::optional<uint32_t> JobSizeIn(const std::vector<std::string>& environment);

}  // namespace klt
