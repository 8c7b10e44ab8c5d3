#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer {

std::string_view WithoutCallSuffix(std::string_view name) {
  for (size_t at = name.find(", "); at != std::string_view::npos; at = name.find(", ", at + 1)) {
    const std::string_view rest = name.substr(at + 2);
    if (rest.starts_with("sizes = [") || rest.starts_with("input_op_ids = [")) {
      return name.substr(0, at);
    }
    for (const std::string_view key : {"seq = ", "stashed seq = ", "op_id = "}) {
      if (!rest.starts_with(key)) continue;
      const size_t end = rest.find_first_not_of("0123456789", key.size());
      if (end == std::string_view::npos || rest[end] == ',') return name.substr(0, at);
    }
  }
  return name;
}

}  // namespace klt::viewer
