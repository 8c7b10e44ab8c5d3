// The one file: the page's code, and its data in named parts that it unpacks as it needs them.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace klt::viewer::report {

// Made from page/ by embed_page.cmake.
extern const char kPageScript[];
extern const char kPageScriptSha256[];
extern const char kPageStyle[];
extern const char kPageStyleSha256[];

// Parts are deflated and in base64, so no byte of the user's text is ever parsed as HTML.
class HtmlFile {
 public:
  HtmlFile();

  // For any thread.
  void AddPart(std::string_view name, std::string_view bytes);
  std::string Finish() &&;

 private:
  std::string html_;
  std::mutex mutex_;
  std::map<std::string, std::string> parts_;  // In the order of their names, whichever came first.
};

}  // namespace klt::viewer::report
