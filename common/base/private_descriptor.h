#pragma once

#include <sys/types.h>

namespace klt {

// A descriptor of ours in someone else's process. Daemons close every descriptor, after which our
// number may be one of the program's files, so check IsOurs before each use.
class PrivateDescriptor {
 public:
  PrivateDescriptor() = default;
  ~PrivateDescriptor() { Close(); }
  PrivateDescriptor(const PrivateDescriptor&) = delete;
  PrivateDescriptor& operator=(const PrivateDescriptor&) = delete;

  // Takes `descriptor` over, and may move it to another number.
  void Adopt(int descriptor);
  void Close();

  bool IsOurs() const { return IsSameFileAs(number_); }
  bool IsSameFileAs(int descriptor) const;
  int number() const { return number_; }

 private:
  int number_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

}  // namespace klt
