// Running programs as a user would, each test in a folder of its own.
#pragma once

#include <filesystem>
#include <string>

namespace klt::test {

struct Outcome {
  int status = 0;  // As a shell gives it: 128 plus the signal for a killed program.
  std::string out{};
  std::string err{};
};

// A temporary folder, removed with this object.
class Sandbox {
 public:
  Sandbox();
  ~Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  std::filesystem::path operator/(const std::string& name) const { return root_ / "work" / name; }

  // Runs a bash command line in the folder. $BUILD and $SOURCE name those trees, and the built
  // programs and test helpers are on PATH.
  Outcome Run(const std::string& command) const;

  std::string Read(const std::string& name) const;
  void Write(const std::string& name, const std::string& bytes) const;

 private:
  std::filesystem::path root_;
};

std::string ReadFile(const std::filesystem::path& path);

}  // namespace klt::test
