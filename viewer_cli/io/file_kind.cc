#include "viewer_cli/io/file_kind.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "common/base/text.h"
#include "proto/chunk_frame.h"
#include "viewer_cli/io/unpacked_file.h"

namespace klt::viewer {
namespace {

using namespace std::string_view_literals;

constexpr size_t kTarMagicOffset = 257;

// Empty unless it is a format that cannot be imported, and that people try.
std::string_view ForeignFormat(std::string_view path, std::string_view head, bool is_json) {
  const auto has = [&](std::string_view part) { return head.find(part) != head.npos; };
  if (head.substr(std::min(kTarMagicOffset, head.size())).starts_with("ustar")) {
    return "a tar archive. Unpack it with `tar -xf`, and give the folder to `kernelight import`.";
  }
  if (head.starts_with("PK\3\4")) {
    return "a zip archive. Unpack it with `unzip`, and give the folder to `kernelight import`.";
  }
  if (head.starts_with("\x28\xB5\x2F\xFD") || head.starts_with("\xFD\x37zXZ") ||
      head.starts_with("BZh")) {
    return "compressed with zstd, xz or bzip2. Unpack it with that tool first.";
  }
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) {
    return "in UTF-16, and JSON must be UTF-8. Convert it with `iconv -f UTF-16 -t UTF-8`.";
  }
  if (has("\"rocprofiler-sdk-tool\"") || has("\"BeginNs\"") || (!is_json && has("BeginNs")) ||
      (!is_json && has("Kernel_Name") && has("Start_Timestamp"))) {
    return "the output of AMD's rocprof, which cannot be imported. A trace that torch.profiler "
           "takes on the same GPU can be.";
  }
  if (has("==PROF==") || has(R"("ID","Process ID")") || (!is_json && head.starts_with("NVR\0"sv)) ||
      (!is_json && path.ends_with(".ncu-rep")) ||
      (!is_json && !has("\0"sv) && (has("Process ID") || has("l1tex__") || has("gpu__time")))) {
    return "a report or CSV of Nsight Compute, which cannot be imported. `kernelight record --set "
           "basic -- PROGRAM` takes counters.";
  }
  if (is_json) return "";
  if (path.ends_with(".nsys-rep") || path.ends_with(".qdrep")) {
    return "in Nsight Systems' own format. Run `nsys export --type sqlite` on it, and give the "
           ".sqlite file to `kernelight import`.";
  }
  if (has("Total Time (ns)") || has("Start (ns)")) {
    return "a table from `stats`, which has no events to import. Use the trace that it was made "
           "from, or Nsight Systems' .sqlite file.";
  }
  // It starts with its first plane, which is field 1 and has a name.
  if (path.ends_with("xplane.pb") ||
      (head.starts_with('\n') && (has("/host:") || has("/device:")))) {
    return "XLA's xplane.pb, which cannot be imported. Give `kernelight import` the .trace.json.gz "
           "that jax.profiler writes beside it.";
  }
  if (path.ends_with(".pftrace") || path.ends_with(".perfetto-trace")) {
    return "in Perfetto's binary format, which cannot be imported. Give `kernelight import` the "
           "JSON of torch.profiler or jax.profiler.";
  }
  return "";
}

}  // namespace

SniffedFile Sniff(std::string_view path, std::string_view head) {
  if (head.empty()) return {FileKind::kEmpty};
  if (head.starts_with("SQLite format 3")) return {FileKind::kSqlite};
  if (head.substr(0, 64).find(kChunkMarker) != head.npos) return {FileKind::kTrace};
  const std::string_view text = Trim(head.substr(head.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  const bool is_json = text.starts_with('{') || text.starts_with('[');
  const std::string_view foreign = ForeignFormat(path, head, is_json);
  return {is_json && foreign.empty() ? FileKind::kJson : FileKind::kOther, foreign};
}

std::string WhyNotATrace(const std::string& path) {
  UnpackedFile file(path);
  const auto [kind, name_and_advice] = Sniff(path, file.Head());
  if (!file.status().ok()) return std::string(file.status().message());
  if (kind == FileKind::kEmpty)
    return path + " is empty. Record it again with `kernelight record`.";
  if (kind == FileKind::kTrace) {
    return path + (file.is_gzipped() ? " is gzipped. Unpack it with gunzip."
                                     : " is cut or damaged before the end of its first chunk. Copy "
                                       "or record it again.");
  }
  const std::string lead = path + " is not a Kernelight trace";
  if (kind != FileKind::kOther) {
    return absl::StrCat(lead, " but ", kind == FileKind::kJson ? "JSON" : "an SQLite file",
                        ". Run `kernelight import ", JoinWords({path}),
                        " -o trace.klt`, and read that.");
  }
  return name_and_advice.empty() ? lead + ". `kernelight record -- PROGRAM` writes one (.klt)."
                                 : lead + ". It is " + std::string(name_and_advice);
}

}  // namespace klt::viewer
