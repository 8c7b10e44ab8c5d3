#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>

#include <iostream>
#include <memory>

#include "proto/trace.pb.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/trace/chunk_reader.h"

namespace klt::viewer {
namespace {

void PrintText(const pb::Chunk& chunk) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetInitialIndentLevel(1);
  printer.SetUseShortRepeatedPrimitives(true);
  std::string text;
  printer.PrintToString(chunk, &text);
  std::cout << "chunk {\n" << text << "}\n";
}

void PrintJson(const pb::Chunk& chunk, bool is_first) {
  google::protobuf::util::JsonPrintOptions json_options;
  json_options.preserve_proto_field_names = true;
  std::string json;
  // It fails only for a message whose type it cannot look up, and ours is compiled in.
  static_cast<void>(google::protobuf::util::MessageToJsonString(chunk, &json, json_options));
  std::cout << (is_first ? "{\"chunk\": [\n" : ",\n") << json;
}

Outcome Run(const Reading& options) {
  const bool as_json = options.format == "json";
  if (!as_json && !options.is_table() && options.format != "text") {
    return absl::InvalidArgumentError(
        "--format: dump writes text or json. For events as CSV, use `kernelight timeline --format "
        "csv`.");
  }
  if (options.files.empty()) return absl::InvalidArgumentError("name a trace file (.klt) to read.");
  bool is_first = true;
  const auto warnings = ReadChunks(options.files, [&](const pb::Chunk& chunk) {
    as_json ? PrintJson(chunk, is_first) : PrintText(chunk);
    is_first = false;
  });
  if (as_json && !is_first) std::cout << "\n]}\n";
  if (!warnings.ok()) return warnings.status();
  for (const std::string& warning : *warnings) Warn(warning);
  return 0;
}

}  // namespace

Command DumpCommand() {
  const auto options = std::make_shared<Reading>();
  return {.name = "dump",
          .usage = "FILE... [OPTIONS]",
          .summary = "Print the trace's protobuf messages, a chunk at a time",
          .flags = {options->FilesFlag(),
                    {"--format", "FORMAT",
                     "text (the default), or json in Protobuf's mapping, where names are base64",
                     &options->format}},
          .examples = {"dump app.klt | less", "dump app.klt --format json"},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
