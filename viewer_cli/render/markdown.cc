#include "viewer_cli/render/markdown.h"

#include <absl/strings/str_replace.h>

#include <algorithm>

#include "common/base/text.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/render/short_name.h"

namespace klt::viewer {
namespace {

constexpr size_t kWidestKernelName = 72;

// Code shows its text as it is, if its fence is longer than any run of backticks inside.
std::string CodeInCell(const std::string& printable) {
  std::string fence = "`";
  while (printable.find(fence) != std::string::npos) fence += '`';
  const std::string padding = fence.size() > 1 ? " " : "";
  // Renderers disagree on whether a backslash before the escaped bar undoes the escape.
  return fence + padding + absl::StrReplaceAll(printable, {{"\\|", "\\ \\|"}, {"|", "\\|"}}) +
         padding + fence;
}

std::string MarkdownCell(const Cell& cell, Kind kind) {
  if (const auto* text = std::get_if<std::string>(&cell)) {
    const bool is_kernel = !text->empty() && (kind == Kind::kKernel || kind == Kind::kSignature);
    return is_kernel ? CodeInCell(ShortKernelName(*text, kWidestKernelName)) : MarkdownText(*text);
  }
  if (const auto* list = std::get_if<TextList>(&cell)) return MarkdownText(Join(*list, " > "));
  if (const auto* whole = std::get_if<int64_t>(&cell))
    return NumberText(static_cast<double>(*whole));
  if (const auto* value = std::get_if<double>(&cell)) return NumberText(*value);
  return "";
}

}  // namespace

std::string MarkdownText(std::string_view text) {
  std::string escaped;
  for (const char c : Printable(text)) {
    if (std::string_view("\\`*_[]<>|~&#$!").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  // GitHub finds mentions and addresses after it has read escapes. An empty comment parts them.
  return absl::StrReplaceAll(
      escaped,
      {{"@", "@<!---->"}, {"#", "#<!---->"}, {"://", ":<!---->//"}, {"www.", "www<!---->."}});
}

void WriteMarkdown(const Table& table, std::ostream& out) {
  std::vector<size_t> shown;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const auto has_value = [i](const auto& row) {
      return !std::holds_alternative<std::monostate>(row[i]);
    };
    if (!table.columns[i].title.empty() &&
        std::any_of(table.rows.begin(), table.rows.end(), has_value)) {
      shown.push_back(i);
    }
  }
  const auto write_line = [&](const auto& text_of) {
    for (const size_t i : shown) out << "| " << text_of(table.columns[i], i) << ' ';
    out << "|\n";
  };
  if (!table.title.empty()) out << "#### " << MarkdownText(table.title) << "\n\n";
  write_line([](const Column& column, size_t) { return MarkdownText(column.title); });
  write_line([](const Column& column, size_t) { return column.kind >= Kind::kId ? "--:" : "---"; });
  for (const std::vector<Cell>& row : table.rows) {
    write_line([&](const Column& column, size_t i) { return MarkdownCell(row[i], column.kind); });
  }
  if (!table.notes.empty()) out << "\n<sub>" << MarkdownText(Join(table.notes, " ")) << "</sub>\n";
}

}  // namespace klt::viewer
