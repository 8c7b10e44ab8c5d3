// GitHub's Markdown. No text from a trace can become markup, a link or a mention.
#pragma once

#include <ostream>
#include <string>
#include <string_view>

#include "viewer_cli/table/table.h"

namespace klt::viewer {

std::string MarkdownText(std::string_view text);

// The columns that have a title and a value. Numbers are plain: give others as finished text.
void WriteMarkdown(const Table& table, std::ostream& out);

}  // namespace klt::viewer
