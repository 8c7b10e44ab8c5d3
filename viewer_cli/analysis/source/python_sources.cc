#include "viewer_cli/analysis/source/python_sources.h"

#include <algorithm>

#include "common/base/text.h"
#include "viewer_cli/model/python_lines.h"

namespace klt::viewer {
namespace {

// The dates of files say nothing where a trace is read on another machine.
bool DefinesBefore(const SourceText& text, std::string_view function, uint32_t line) {
  const std::string name(function.substr(function.rfind('.') + 1));
  if (name.empty() || name.starts_with('<')) return true;
  // A profiler may place a function at its first decorator.
  constexpr size_t kDecoratorLines = 20;
  const size_t end = std::min(line + kDecoratorLines, text.lines.size());
  return std::any_of(text.lines.begin(), text.lines.begin() + static_cast<ptrdiff_t>(end),
                     [&](const std::string& each) {
                       return each.find("def " + name) != std::string::npos ||
                              each.find("class " + name) != std::string::npos;
                     });
}

// Of "Source Nodes: [a, b]".
std::vector<std::string> ListAfter(std::string_view line, std::string_view opening) {
  const size_t start = line.find(opening);
  if (start == std::string_view::npos) return {};
  line.remove_prefix(start + opening.size());
  const std::vector<std::string_view> items = SplitList(line.substr(0, line.find(']')), ",");
  return {items.begin(), items.end()};
}

// "linear, gelu" of "linear_3, gelu_1, linear_4", and "addmm" of "aten.addmm".
std::string DistinctNames(const std::vector<std::string>& names) {
  std::vector<std::string> distinct;
  for (std::string name : names) {
    const size_t last = name.find_last_not_of("0123456789");
    if (last != std::string::npos && last + 1 < name.size() && name[last] == '_') name.resize(last);
    name.erase(0, name.rfind('.') + 1);
    if (std::ranges::find(distinct, name) == distinct.end()) distinct.push_back(name);
  }
  return Join(distinct, ", ");
}

std::string LabelOfComment(std::string_view line) {
  const std::string nodes = DistinctNames(ListAfter(line, "Source Nodes: ["));
  const std::string operators = DistinctNames(ListAfter(line, "Original ATen: ["));
  if (nodes.empty() && operators.empty()) return "";
  if (nodes.empty() || operators.empty() || nodes == operators) {
    return "compiled: " + (nodes.empty() ? operators : nodes);
  }
  return "compiled: " + nodes + " (" + operators + ")";
}

}  // namespace

bool PythonSources::IsAsItRan(const SourceFile& file) const {
  // Python reads a file once, early. Inductor's are written later, but named by their content.
  constexpr int64_t kSecondNs = 1'000'000'000;
  return IsInductorFile(file.path) || file.modified_unix_s <= model_.origin_unix_ns / kSecondNs;
}

const SourceText& PythonSources::TextOf(uint32_t path) {
  const auto [entry, is_new] = texts_.try_emplace(path);
  if (!is_new) return entry->second;
  const auto kept = model_.source_files.find(model_.texts[path]);
  if (kept != model_.source_files.end()) {
    entry->second = {.state = SourceState::kAsCompiled, .lines = SplitLines(kept->second.content)};
  } else if (const std::optional<SourceFile> file = ReadSourceFile(model_.texts[path])) {
    entry->second = {.state = IsAsItRan(*file) ? SourceState::kAsCompiled : SourceState::kChanged,
                     .lines = SplitLines(file->content)};
  }
  return entry->second;
}

PythonLineText PythonSources::LineOf(uint32_t frame) {
  const PythonFrame& facts = model_.python_frames[frame];
  if (facts.file == 0 || facts.line == 0 || model_.texts[facts.file].starts_with('<')) return {};
  const SourceText& text = TextOf(facts.file);
  const std::string& name = model_.python().FileOf(facts).short_path;
  if (text.state == SourceState::kMissing) return {.problem = name + " was not found"};
  const std::optional<std::string_view> line = text.Line(facts.line);
  if (text.state == SourceState::kChanged || !line ||
      !DefinesBefore(text, model_.texts[facts.function], facts.line)) {
    return {.problem = name + " has changed since the recording began"};
  }
  return {.text = std::string(Trim(*line))};
}

std::span<const std::string> PythonSources::FileOf(uint32_t frame) {
  if (LineOf(frame).text.empty()) return {};
  return TextOf(model_.python_frames[frame].file).lines;
}

std::string PythonSources::CompiledLabel(uint32_t stack) {
  const uint32_t frame = model_.python().SiteOf(stack).compiled;
  if (frame == 0) return "";
  const PythonFrame& facts = model_.python_frames[frame];
  const SourceText& text = TextOf(facts.file);
  // Between the comment and its launch stand only the stream and a few sizes.
  for (uint32_t number = facts.line - 1; text.Line(number); --number) {
    const std::string_view line = Trim(*text.Line(number));
    if (line.starts_with('#') && line.find("Source Nodes: [") != std::string_view::npos) {
      return LabelOfComment(line);
    }
    if (line.starts_with("def ") || line.find(".run(") != std::string_view::npos ||
        line.find("extern_kernels.") != std::string_view::npos ||
        line.find("torch.ops.") != std::string_view::npos) {
      break;
    }
  }
  return "";
}

}  // namespace klt::viewer
