#include "viewer_cli/report/html_file.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <zlib.h>

#include <new>
#include <utility>

namespace klt::viewer::report {
namespace {

std::string Deflated(std::string_view bytes) {
  constexpr int kLevel = 3;  // On events, higher levels take twice the time and gain little.
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  // With room for the bound, only memory can be lacking.
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                reinterpret_cast<const Bytef*>(bytes.data()), bytes.size(), kLevel) != Z_OK) {
    throw std::bad_alloc();
  }
  packed.resize(size);
  return packed;
}

std::string Allowed(const char* sha256) {
  return absl::StrCat("'sha256-", absl::Base64Escape(absl::HexStringToBytes(sha256)), "'");
}

}  // namespace

// The policy lets nothing be fetched, no other script or style apply, and no text become markup.
HtmlFile::HtmlFile()
    : html_(absl::StrCat(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src )",
                         Allowed(kPageScriptSha256), "; style-src ", Allowed(kPageStyleSha256),
                         "; base-uri 'none'; form-action 'none'; "
                         "require-trusted-types-for 'script'; trusted-types 'none'",
                         R"(">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Kernelight report</title>
<style>)",
                         kPageStyle, R"(</style>
</head>
<body>
<p id="unopened">This report needs JavaScript, and the whole of its file. If nothing appears, save it and open it in a browser.</p>
)")) {}

void HtmlFile::AddPart(std::string_view name, std::string_view bytes) {
  std::string encoded = absl::Base64Escape(Deflated(bytes));
  const std::lock_guard lock(mutex_);
  parts_.emplace(name, std::move(encoded));
}

std::string HtmlFile::Finish() && {
  for (auto& [name, encoded] : parts_) {
    absl::StrAppend(&html_, R"(<script type="application/octet-stream" id="part-)", name, R"(">)",
                    std::exchange(encoded, {}), "</script>\n");
  }
  absl::StrAppend(&html_, R"(<script type="module">)", kPageScript,
                  "</script>\n</body>\n</html>\n");
  return std::move(html_);
}

}  // namespace klt::viewer::report
