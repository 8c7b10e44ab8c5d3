#include "viewer_cli/report/json.h"

#include <cmath>

#include "common/base/text.h"
#include "viewer_cli/io/json_text.h"

namespace klt::viewer::report {

Json::Json(std::string_view text) : text_("") { AppendJsonText(Printable(text), text_); }

Json::Json(double value) {
  if (std::isfinite(value)) text_ = ExactNumber(value);
}

Json Json::Object(std::initializer_list<std::pair<const char*, Json>> members) {
  Json object;
  object.text_ = "{";
  for (const auto& [key, value] : members) {
    object.Append(key);
    object.text_.append(":").append(value.text_);
  }
  object.text_ += '}';
  return object;
}

void Json::Append(const Json& element) {
  if (text_.size() > 1) text_ += ',';
  text_ += element.text_;
}

}  // namespace klt::viewer::report
