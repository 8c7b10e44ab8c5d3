// Values of Notice::code for what `import` found in another tool's file. They never change.
#pragma once

#include <string_view>

namespace klt::notice {

inline constexpr const char* kUnreadableEvents = "import_unreadable_events";
inline constexpr const char* kEventLimit = "import_event_limit";
inline constexpr const char* kRanksByOrder = "import_ranks_by_order";
inline constexpr const char* kKernelSpansOthers = "import_kernel_spans_others";
inline constexpr const char* kOverlapOnStream = "import_overlap_on_stream";

inline bool IsOfImport(std::string_view code) { return code.starts_with("import_"); }

}  // namespace klt::notice
