#pragma once

#include <sys/types.h>

#include <string>

namespace klt {

// Keeps other recorders from a trace's name while no file has that name yet. It is a hidden file
// beside the trace, since creating one is exclusive on every file system, and locks are not.
class NameClaim {
 public:
  // A claim whose process has ended is taken over.
  explicit NameClaim(std::string trace);
  ~NameClaim();
  NameClaim(NameClaim&& other) noexcept;
  NameClaim& operator=(NameClaim&& other) noexcept;

  const std::string& trace() const { return trace_; }
  // Empty unless the claim is ours.
  const std::string& own_file() const { return own_file_; }

  // False too where the folder takes no file: creating the trace then fails, and says why.
  bool is_refused() const { return is_refused_; }
  // The process that has the name. 0 if it is on another host, where it may have ended long ago.
  pid_t rival() const { return rival_; }

  // For -f: takes the name from a rival that is not known to run.
  void Override();

 private:
  void Take();

  std::string trace_;
  std::string own_file_;
  bool is_refused_ = false;
  pid_t rival_ = 0;
};

// Expands the pattern of -o, with the first number for %n that is neither used nor claimed. Only a
// pattern without %n can give a claim that is refused. Throws Failure.
NameClaim ClaimOutput(const std::string& pattern);

}  // namespace klt
