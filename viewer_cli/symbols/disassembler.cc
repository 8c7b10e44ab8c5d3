#include "viewer_cli/symbols/disassembler.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>
#include <thread>

#include "common/base/text.h"

namespace klt::viewer {
namespace {

constexpr std::chrono::seconds kTimeLimit{120};
constexpr auto kHowToGetIt =
    "It comes with the CUDA toolkit, and with conda-forge's cuda-nvdisasm: put it on PATH, or name "
    "it in KERNELIGHT_NVDISASM.";

absl::StatusOr<std::string> FindNvdisasm() {
  if (std::string named = Variable("KERNELIGHT_NVDISASM"); !named.empty()) return named;
  const std::string path = Variable("PATH");
  std::vector<std::string> folders;
  for (const std::string_view folder : SplitList(path, ":")) folders.emplace_back(folder);
  for (const char* root : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (!Variable(root).empty()) folders.push_back(Variable(root) + "/bin");
  }
  folders.emplace_back("/usr/local/cuda/bin");
  for (const std::string& folder : folders) {
    if (access((folder + "/nvdisasm").c_str(), X_OK) == 0) return folder + "/nvdisasm";
  }
  return absl::NotFoundError(absl::StrCat("nvdisasm was not found. ", kHowToGetIt));
}

// A file without a name, so that nothing is left behind.
class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("kernelight", MFD_CLOEXEC)) {}
  ~MemoryFile() { close(descriptor_); }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  int descriptor() const { return descriptor_; }
  std::string path() const { return absl::StrCat("/proc/self/fd/", descriptor_); }
  std::string Content() const {
    std::ostringstream content;
    content << std::ifstream(path()).rdbuf();
    return content.str();
  }

 private:
  int descriptor_;
};

// Whether it ended well, and in time.
bool Await(pid_t child) {
  const auto deadline = std::chrono::steady_clock::now() + kTimeLimit;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) kill(child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return status == 0;
}

absl::StatusOr<std::string> OutputOf(std::vector<std::string> command, std::string_view input) {
  const MemoryFile in;
  const MemoryFile out;
  const MemoryFile errors;
  std::ofstream(in.path(), std::ios::binary) << input;
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.descriptor(), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    return absl::NotFoundError(absl::StrCat("nvdisasm cannot be run as ", command[0], ": ",
                                            std::strerror(error), ". ", kHowToGetIt));
  }
  if (Await(child)) return out.Content();
  const std::string said = errors.Content();
  return absl::UnknownError(absl::StrCat(
      command[0], " could not read the kernel's code",
      said.empty() ? "" : " (" + std::string(Trim(said.substr(0, said.find('\n')))) + ")",
      ". It must be as new as the compiler; KERNELIGHT_NVDISASM names another."));
}

// "BRA `(.L_x_2)" becomes "BRA 0x150", and "CALL `(f)" becomes "CALL f".
void ResolveLabel(const std::map<std::string_view, uint64_t>& labels, std::string& text) {
  const size_t start = text.find("`(");
  const size_t end = text.find(')', start);
  if (end == std::string::npos) return;
  const std::string name = text.substr(start + 2, end - start - 2);
  const auto label = labels.find(name);
  text.replace(start, end + 1 - start,
               label != labels.end() ? absl::StrCat("0x", absl::Hex(label->second)) : name);
}

Listing ParseListing(std::string_view output) {
  constexpr std::string_view kSection = ".section\t";
  Listing listing;
  std::string section;
  std::map<std::string_view, uint64_t> labels;
  std::vector<std::string_view> waiting_labels;
  for (const std::string_view line : SplitList(output, "\n")) {
    const size_t mark = line.find("*/");
    if (line.starts_with(kSection)) {
      section = line.substr(kSection.size(), line.find(',') - kSection.size());
      waiting_labels.clear();
    } else if (line.starts_with(".L") && line.ends_with(':')) {
      waiting_labels.push_back(line.substr(0, line.size() - 1));
    } else if (line.starts_with("/*") && mark != std::string_view::npos) {
      const std::optional<uint64_t> offset = ParseCount(line.substr(2, mark - 2), 16);
      if (!offset) continue;
      const std::string_view text = line.substr(mark + 2, line.rfind(';') - mark - 2);
      listing[section][*offset] = absl::StrJoin(
          SplitList(text, " \t"), " ", [](std::string* all, auto word) { all->append(word); });
      for (const std::string_view label : std::exchange(waiting_labels, {}))
        labels[label] = *offset;
    }
  }
  for (auto& [name, instructions] : listing) {
    for (auto& [offset, text] : instructions) ResolveLabel(labels, text);
  }
  return listing;
}

}  // namespace

absl::StatusOr<Listing> Disassemble(std::string_view cubin, const std::set<uint32_t>& functions) {
  const absl::StatusOr<std::string> program = FindNvdisasm();
  if (!program.ok()) return program.status();
  const absl::StatusOr<std::string> output =
      OutputOf({*program, "--print-code", "--no-dataflow", "--cuda-function-index",
                absl::StrJoin(functions, ","), "/dev/stdin"},
               cubin);
  if (!output.ok()) return output.status();
  Listing listing = ParseListing(*output);
  if (listing.empty()) return absl::UnknownError(*program + " printed no instructions.");
  return listing;
}

std::string OpcodeOf(std::string_view instruction) {
  if (instruction.starts_with('@')) instruction.remove_prefix(instruction.find(' ') + 1);
  return std::string(instruction.substr(0, instruction.find_first_of(". ")));
}

}  // namespace klt::viewer
