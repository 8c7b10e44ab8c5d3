#include "common/base/private_descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace klt {
namespace {

// Far from the numbers that a program gets back first after closing all its descriptors.
constexpr int kFirstDescriptor = 700;

}  // namespace

void PrivateDescriptor::Adopt(int descriptor) {
  number_ = fcntl(descriptor, F_DUPFD_CLOEXEC, kFirstDescriptor);
  // Under a low limit on descriptors, at least not a closed stdout's, which the program prints to.
  if (number_ < 0) number_ = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (number_ < 0) {
    number_ = descriptor;
  } else {
    close(descriptor);
  }
  struct stat status {};
  fstat(number_, &status);
  device_ = status.st_dev;
  inode_ = status.st_ino;
}

bool PrivateDescriptor::IsSameFileAs(int descriptor) const {
  struct stat status {};
  return fstat(descriptor, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

void PrivateDescriptor::Close() {
  if (IsOurs()) close(number_);
  number_ = -1;
}

}  // namespace klt
