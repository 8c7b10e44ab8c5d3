// Tells traces and other profilers' files apart, and says what to do with each.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace klt::viewer {

enum class FileKind : uint8_t { kEmpty, kTrace, kSqlite, kJson, kOther };

struct SniffedFile {
  FileKind kind = FileKind::kOther;
  // For kOther, what follows "FILE is " if the format is a known one.
  std::string_view name_and_advice{};
};

// `head` is the file's first kilobytes, unpacked if it is gzipped.
SniffedFile Sniff(std::string_view path, std::string_view head);

// The message for a file in which no chunk of a trace was found.
std::string WhyNotATrace(const std::string& path);

}  // namespace klt::viewer
