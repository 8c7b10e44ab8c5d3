#include <absl/time/clock.h>

#include <filesystem>
#include <memory>

#include "common/base/kernel_filter.h"
#include "common/base/text.h"
#include "viewer_cli/analysis/sections/details.h"
#include "viewer_cli/analysis/session/session_info.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/append.h"

namespace klt::viewer {
namespace {

struct CommentArguments : Reading {
  std::vector<std::string> texts;
  std::string section;
  std::string author;
};

// The word after the first file is the comment, unless it names a trace.
void TakeTextFromFiles(CommentArguments& options) {
  if (options.files.size() != 2 || !options.texts.empty()) return;
  std::error_code ignored;
  const std::string& last = options.files.back();
  const bool looks_like_trace = last.ends_with(".klt") && last.find(' ') == std::string::npos;
  if (looks_like_trace || std::filesystem::exists(last, ignored)) return;
  options.texts = {last};
  options.files.pop_back();
}

// The symbols that -k selects; one that is empty without it. Fails unless the file is a trace.
absl::StatusOr<std::set<std::string>> KernelsOf(const CommentArguments& options) {
  if (options.kernel.empty()) {
    const absl::StatusOr<Trace> outline = options.LoadOutline();
    if (!outline.ok()) return outline.status();
    return std::set<std::string>{""};
  }
  const absl::StatusOr<Model> trace = options.Load();
  if (!trace.ok()) return trace.status();
  const KernelFilter filter(options.kernel);
  std::set<std::string> symbols;
  for (const Kernel& kernel : trace->kernels) {
    if (filter.Matches(trace->texts[kernel.name])) symbols.insert(trace->texts[kernel.name]);
  }
  return symbols;
}

Outcome Add(const CommentArguments& options, const std::string& section) {
  if (options.files.size() > 1) {
    return absl::InvalidArgumentError("a comment goes into one trace. Name only that file.");
  }
  for (const std::string& text : options.texts) {
    if (Trim(text).empty())
      return absl::InvalidArgumentError("the comment is empty. Write some text.");
  }
  const absl::StatusOr<std::set<std::string>> kernels = KernelsOf(options);
  if (!kernels.ok()) return kernels.status();
  const std::string author = options.author.empty() ? Variable("USER") : options.author;
  std::vector<Comment> comments;
  for (const std::string& text : options.texts) {
    for (const std::string& kernel : *kernels) {
      comments.push_back({text, author, absl::GetCurrentTimeNanos(), kernel, section});
    }
  }
  const std::string& path = options.files.front();
  if (absl::Status status = AppendToTrace(path, comments); !status.ok()) return status;
  Say("added " + CountOf(comments.size(), "comment", "comments") + " to " + path);
  return 0;
}

Outcome ListComments(const CommentArguments& options, const std::string& section) {
  if (const absl::StatusOr<Filter> filter = options.ParseFilter(); !filter.ok()) {
    return filter.status();
  }
  Reading whole = options;
  whole.kernel.clear();
  absl::StatusOr<Trace> outline = whole.LoadOutline();
  if (!outline.ok()) return outline.status();
  const KernelFilter filter(options.kernel);
  std::erase_if(outline->comments, [&](const Comment& comment) {
    return (!options.kernel.empty() &&
            (comment.kernel.empty() || !filter.Matches(comment.kernel))) ||
           (!section.empty() && comment.section != section);
  });
  return options.Print({CommentTable(outline->comments)});
}

Outcome Run(CommentArguments options) {
  TakeTextFromFiles(options);
  options.needs_calls = false;
  std::string section;
  if (!options.section.empty()) {
    const auto sections = SelectSections({options.section});
    if (!sections.ok()) return sections.status();
    section = sections->front()->name;
  }
  return options.texts.empty() ? ListComments(options, section) : Add(options, section);
}

}  // namespace

Command CommentCommand() {
  const auto options = std::make_shared<CommentArguments>();
  return {.name = "comment",
          .usage = "FILE [TEXT] [OPTIONS]",
          .summary = "Add a note to a trace, a kernel or a section, or list the notes",
          .flags = {{"FILE", "",
                     "The trace, and then the comment in quotes. Without one, they are listed",
                     &options->files},
                    {"-m,--add", "TEXT", "The comment, also if it looks like a file's name",
                     &options->texts},
                    {"-k,--kernel-name", "NAME",
                     "It is on this kernel function, or those that regex:EXPRESSION finds",
                     &options->kernel},
                    {"--section", "NAME", "It is on this section of `details`", &options->section},
                    {"--author", "NAME", "Who wrote it; $USER by default", &options->author},
                    options->FormatFlag()},
          .examples = {"comment app.klt 'Before tiling'",
                       "comment app.klt -k matmul_naive --section memory 'Reads B by column'",
                       "comment app.klt"},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
