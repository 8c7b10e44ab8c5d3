#include "tests/support/harness.h"

#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "common/base/text.h"

namespace klt::test {

namespace fs = std::filesystem;

Sandbox::Sandbox() {
  std::string pattern = fs::temp_directory_path() / "kernelight-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  root_ = pattern;
  fs::create_directory(root_ / "work");
}

Sandbox::~Sandbox() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

Outcome Sandbox::Run(const std::string& command) const {
  // scripts/test-sanitizers runs these tests on a build of its own.
  const std::string other_build = Variable("KERNELIGHT_TESTED_BUILD");
  const std::string build = other_build.empty() ? KERNELIGHT_BUILD_DIR : other_build;
  std::ofstream(root_ / "script") << "unset COLUMNS NO_COLOR\n"
                                  << "export "
                                  << JoinWords({"BUILD=" + build, "SOURCE=" KERNELIGHT_SOURCE_DIR})
                                  << "\nPATH=$BUILD/bin:$BUILD/tests:$PATH\n"
                                  << command << "\n";
  const std::string line =
      "cd " + JoinWords({root_ / "work"}) + " && bash ../script </dev/null >../out 2>../err";
  const int status = std::system(line.c_str());
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          .out = ReadFile(root_ / "out"),
          .err = ReadFile(root_ / "err")};
}

std::string Sandbox::Read(const std::string& name) const { return ReadFile(*this / name); }

void Sandbox::Write(const std::string& name, const std::string& bytes) const {
  std::ofstream(*this / name, std::ios::binary) << bytes;
}

std::string ReadFile(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

}  // namespace klt::test
