// record's options, as the agent takes them from KERNELIGHT_OPTIONS. Only Failure may come out.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "common/base/failure.h"
#include "common/base/text.h"
#include "common/options/record_options.h"
#include "common/run/trace_paths.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // Arguments, variables and kernelight_start's options all end at their first zero byte.
  const std::string text(data, std::find(data, data + size, 0));
  const auto words = klt::SplitWords(text);
  if (words && klt::SplitWords(klt::JoinWords(*words)) != words) std::abort();
  try {
    const klt::RecordOptions options = klt::ParseRecordOptions(text);
    klt::ExpandOutputPattern(klt::PatternForRank(options.output, 1));
  } catch (const klt::Failure& failure) {
    if (*failure.what() == '\0') std::abort();
  }
  return 0;
}
