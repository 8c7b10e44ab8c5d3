#pragma once

#include <stdexcept>
#include <string>

#include "proto/notices.h"

namespace klt {

// How the code that the agent shares or owns reports an error. It never leaves the agent: every
// entry point catches it. The viewer turns it into a status.
class Failure : public std::runtime_error {
 public:
  // `code` is one of the constants in notices.h.
  Failure(const char* code, const std::string& message)
      : std::runtime_error(message), code_(code) {}

  const char* code() const { return code_; }
  Notice notice() const { return {code_, what()}; }

 private:
  const char* code_;
};

}  // namespace klt
