#include "cupti_agent/counters/graphs/graph_series.h"

namespace klt::agent {
namespace {

std::optional<Series::Piece> PieceOf(const CUDA_MEMSET_NODE_PARAMS_v2& fill) {
  if (fill.height > 1 || (fill.elementSize > 1 && fill.value != 0)) return std::nullopt;
  return Series::Fill{{fill.dst, fill.dst + fill.width * fill.elementSize},
                      static_cast<uint8_t>(fill.value)};
}

std::optional<Series::Piece> PieceOf(const CUDA_MEMCPY3D& copy) {
  if (copy.srcMemoryType != CU_MEMORYTYPE_DEVICE || copy.dstMemoryType != CU_MEMORYTYPE_DEVICE ||
      copy.Height > 1 || copy.Depth > 1 || (copy.srcY | copy.srcZ | copy.dstY | copy.dstZ) != 0) {
    return std::nullopt;
  }
  const CUdeviceptr to = copy.dstDevice + copy.dstXInBytes;
  return Series::Copy{{to, to + copy.WidthInBytes}, copy.srcDevice + copy.srcXInBytes};
}

}  // namespace

std::optional<std::vector<Series::Piece>> PiecesOf(std::span<const GraphNode> nodes) {
  std::vector<Series::Piece> pieces;
  for (const GraphNode& node : nodes) {
    const CUgraphNodeParams& params = node.params;
    if (!node.is_enabled || params.type == CU_GRAPH_NODE_TYPE_EMPTY) continue;
    std::optional<Series::Piece> piece;
    if (params.type == CU_GRAPH_NODE_TYPE_MEMSET) piece = PieceOf(params.memset);
    if (params.type == CU_GRAPH_NODE_TYPE_MEMCPY) piece = PieceOf(params.memcpy.copyParams);
    if (!piece) return std::nullopt;
    pieces.push_back(*piece);
  }
  return pieces;
}

}  // namespace klt::agent
