#include "viewer_cli/analysis/source/source_texts.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <set>

namespace klt::viewer {
namespace {

constexpr off_t kLargestSourceBytes = 16 << 20;

// One of the compiled size is preferred, since many files share a name.
std::optional<SourceFile> Search(const std::vector<std::string>& folders, const CodeFile& file) {
  const std::string path = "/" + file.path;
  std::optional<SourceFile> first;
  for (const std::string& folder : folders) {
    for (size_t tail = 0; tail != std::string::npos; tail = path.find('/', tail + 1)) {
      if (path.compare(tail, 2, "//") == 0) continue;
      std::optional<SourceFile> found = ReadSourceFile(folder + path.substr(tail));
      if (found && found->content.size() == file.bytes) return found;
      if (!first) first = std::move(found);
    }
  }
  return first;
}

SourceState StateOf(const SourceFile& found, const CodeFile& file, int64_t recorded_unix_s) {
  if (file.bytes != 0 && found.content.size() != file.bytes) return SourceState::kChanged;
  if (file.modified_unix_s == found.modified_unix_s) return SourceState::kAsCompiled;
  if (file.modified_unix_s != 0) return SourceState::kTouched;
  // Tables without sizes and times leave only the recording's own time to go by.
  if (found.modified_unix_s <= recorded_unix_s) return SourceState::kAsCompiled;
  return file.bytes != 0 ? SourceState::kTouched : SourceState::kChanged;
}

int64_t EndOfRecording(const Trace& trace) {
  int64_t end_ns = 0;
  for (const Process& process : trace.processes) end_ns = std::max(end_ns, process.end_ns);
  return trace.origin_unix_ns / 1'000'000'000 + end_ns / 1'000'000'000 + 1;
}

std::string WarningFor(SourceState state, const std::string& name) {
  if (state == SourceState::kAsCompiled) return "";
  if (state == SourceState::kTouched) {
    return name +
           " has the size of the file that was compiled, but another date. If it was edited, its "
           "lines may not match.";
  }
  return name +
         " has changed since the kernel was compiled, so its lines may not match. Compile and "
         "record again, or name the old version's folder with --source-dir.";
}

}  // namespace

std::vector<std::string> SplitLines(std::string_view content) {
  std::vector<std::string> lines;
  while (!content.empty()) {
    std::string_view line = content.substr(0, content.find('\n'));
    content.remove_prefix(std::min(content.size(), line.size() + 1));
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines.emplace_back(line);
  }
  return lines;
}

std::optional<SourceFile> ReadSourceFile(const std::string& path) {
  // The path comes from a trace, and opening a pipe or a device could block.
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode) ||
      facts.st_size > kLargestSourceBytes) {
    return std::nullopt;
  }
  SourceFile file{path, std::string(facts.st_size, '\0'), facts.st_mtime};
  if (!std::ifstream(path, std::ios::binary).read(file.content.data(), facts.st_size)) {
    return std::nullopt;
  }
  return file;
}

void AddPythonFiles(const std::vector<std::string>& folders, Trace& trace) {
  if (folders.empty()) return;
  std::set<uint32_t> files;
  for (const PythonFrame& frame : trace.python_frames) files.insert(frame.file);
  for (const uint32_t file : files) {
    const std::string& path = trace.texts[file];
    // A package's file may share its name with one of the user's.
    if (!path.ends_with(".py") || path.find("-packages/") != std::string::npos) continue;
    if (std::optional<SourceFile> found = Search(folders, {path})) {
      trace.source_files.try_emplace(path, *std::move(found));
    }
  }
}

std::optional<std::string_view> SourceText::Line(uint32_t number) const {
  if (number == 0 || number > lines.size()) return std::nullopt;
  return lines[number - 1];
}

SourceTexts::SourceTexts(const Trace& trace, std::vector<std::string> folders)
    : trace_(trace), folders_(std::move(folders)) {}

const SourceText& SourceTexts::Of(const CodeFile& file) {
  const auto [entry, is_new] = texts_.try_emplace({file.path, file.bytes, file.modified_unix_s});
  if (is_new) entry->second = Find(file);
  return entry->second;
}

SourceText SourceTexts::Find(const CodeFile& file) const {
  const auto kept = trace_.source_files.find(file.path);
  std::optional<SourceFile> found = Search(folders_, file);
  if (kept != trace_.source_files.end() && (!found || found->content == kept->second.content)) {
    const SourceState state = StateOf(kept->second, file, EndOfRecording(trace_));
    SourceText text{state, "", SplitLines(kept->second.content),
                    WarningFor(state, "The trace's copy of " + file.path)};
    const std::optional<SourceFile> now = ReadSourceFile(file.path);
    if (text.warning.empty() && now && now->content != kept->second.content) {
      text.warning = file.path + " has changed since the recording. The trace's copy is shown.";
    }
    return text;
  }
  if (!found) found = ReadSourceFile(file.path);
  if (!found) {
    found = Search({"."}, file);
    if (found && found->content.size() != file.bytes) found.reset();
  }
  if (!found) {
    return {.warning = file.path +
                       " was not found. Name its folder with --source-dir, or keep it in the trace "
                       "with `record --import-source`."};
  }
  const SourceState state = StateOf(*found, file, EndOfRecording(trace_));
  return {state, found->path, SplitLines(found->content), WarningFor(state, found->path)};
}

}  // namespace klt::viewer
