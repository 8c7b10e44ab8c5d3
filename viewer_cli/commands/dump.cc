#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>

#include <iostream>
#include <memory>

#include "proto/trace.pb.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/trace/chunk_reader.h"

namespace klt::viewer {
namespace {

using google::protobuf::TextFormat;

struct DumpArguments : Reading {
  bool has_cubins = false;
};

// Adjacent literals are one value in Protobuf's text format, so the dump still encodes.
class LineByLine : public TextFormat::FastFieldValuePrinter {
 public:
  explicit LineByLine(size_t longest_line) : longest_line_(longest_line) {}

  void PrintBytes(const std::string& bytes, TextFormat::BaseTextGenerator* out) const override {
    out->PrintLiteral("\"\"");
    for (std::string_view rest = bytes; !rest.empty();) {
      std::string_view line = rest.substr(0, longest_line_);
      line = line.substr(0, std::min(line.find('\n'), line.size()) + 1);
      out->PrintLiteral("\n");
      out->PrintLiteral("  ");
      FastFieldValuePrinter::PrintBytes(std::string(line), out);
      rest.remove_prefix(line.size());
    }
  }

 private:
  const size_t longest_line_;
};

class SizeOnly : public TextFormat::FastFieldValuePrinter {
 public:
  void PrintBytes(const std::string& bytes, TextFormat::BaseTextGenerator* out) const override {
    out->PrintString("\"\"  # " + std::to_string(bytes.size()) + " bytes; --cubins prints them");
  }
};

void PrintText(const pb::Chunk& chunk, bool has_cubins) {
  TextFormat::Printer printer;
  printer.SetInitialIndentLevel(1);
  printer.SetUseShortRepeatedPrimitives(true);
  std::unique_ptr<TextFormat::FastFieldValuePrinter> cubins = std::make_unique<SizeOnly>();
  if (has_cubins) cubins = std::make_unique<LineByLine>(/*longest_line=*/16);
  // The printer owns these.
  printer.RegisterFieldValuePrinter(pb::CubinPiece::descriptor()->FindFieldByName("content"),
                                    cubins.release());
  printer.RegisterFieldValuePrinter(pb::SourceFile::descriptor()->FindFieldByName("content"),
                                    new LineByLine(/*longest_line=*/200));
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

Outcome Run(const DumpArguments& options) {
  const bool as_json = options.format == "json";
  if (!as_json && !options.is_table() && options.format != "text") {
    return absl::InvalidArgumentError(
        "--format: dump writes text or json. For events as CSV, use `kernelight timeline --format "
        "csv`.");
  }
  if (options.files.empty()) return absl::InvalidArgumentError("name a trace file (.klt) to read.");
  bool is_first = true;
  const auto warnings = ReadChunks(options.files, [&](const pb::Chunk& chunk) {
    as_json ? PrintJson(chunk, is_first) : PrintText(chunk, options.has_cubins);
    is_first = false;
  });
  if (as_json && !is_first) std::cout << "\n]}\n";
  if (!warnings.ok()) return warnings.status();
  for (const std::string& warning : *warnings) Warn(warning);
  return 0;
}

}  // namespace

Command DumpCommand() {
  const auto options = std::make_shared<DumpArguments>();
  return {.name = "dump",
          .usage = "FILE... [OPTIONS]",
          .summary = "Print the trace's protobuf messages, a chunk at a time",
          .flags = {options->FilesFlag(),
                    {"--format", "text|json",
                     "text (the default), or json in Protobuf's mapping, where names are base64",
                     &options->format},
                    {"--cubins", "", "Print machine code in the text too, and not only its size",
                     &options->has_cubins}},
          .examples = {"dump app.klt | less", "dump app.klt --format json"},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
