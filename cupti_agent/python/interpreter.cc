#include "cupti_agent/python/interpreter.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <sstream>
#include <string>

#include "common/base/failure.h"
#include "cupti_agent/python/loaded_library.h"

namespace klt::agent {
namespace {

constexpr int kMostThreads = 4096;

[[noreturn]] void Refuse(const std::string& interpreter) {
  throw Failure(notice::kNoPythonStacks,
                "Python stacks are not recorded, because the program runs on " + interpreter +
                    ". Use a standard build of CPython 3.10 to 3.14, or give --python-stack none.");
}

const PythonLayout* LayoutOf(const std::string& version) {
  // The structs still change between alphas and betas.
  if (version.find_first_of("ab") != std::string::npos) return nullptr;
  for (const PythonLayout& layout : kPythonLayouts) {
    if (version.starts_with("3." + std::to_string(layout.minor_version) + ".")) return &layout;
  }
  return nullptr;
}

// Calls visit(start, file) for each mapping until that returns true. `file` is its device and
// inode.
template <typename Visit>
void VisitMappings(const std::string& process, Visit visit) {
  std::ifstream maps("/proc/" + process + "/maps");
  for (std::string line; std::getline(maps, line);) {
    std::istringstream fields(line);
    Address start = 0;
    std::string skipped;
    std::string device;
    std::string inode;
    fields >> std::hex >> start >> skipped >> skipped >> skipped >> device >> inode;
    if (visit(start, device.append(" ").append(inode))) return;
  }
}

}  // namespace

std::optional<Interpreter> Interpreter::OfThisProcess() {
  // A program that embeds Python may keep the library's symbols to itself. But one that has Python
  // built in may have loaded the library too, for an extension, and never runs that copy.
  std::optional<LoadedLibrary> library;
  if (dlsym(RTLD_DEFAULT, "Py_GetVersion") == nullptr)
    library = LoadedLibrary::Named("libpython3.");
  const auto find = [&](const char* name) {
    return library ? library->Find(name) : dlsym(RTLD_DEFAULT, name);
  };
  const auto get_version = reinterpret_cast<const char* (*)()>(find("Py_GetVersion"));
  if (get_version == nullptr) {
    dlerror();  // The program must not find our error there.
    return std::nullopt;
  }
  const std::string banner = get_version();
  const std::string version = banner.substr(0, banner.find(' '));
  const PythonLayout* layout = LayoutOf(version);
  if (layout == nullptr) Refuse("Python " + version);
  if (banner.find("free-threading") != std::string::npos) Refuse("free-threaded Python " + version);
  Interpreter interpreter;
  interpreter.layout_ = *layout;
  interpreter.runtime_ = reinterpret_cast<Address>(find("_PyRuntime"));
  interpreter.code_type_ = reinterpret_cast<Address>(find("PyCode_Type"));
  interpreter.this_thread_ = reinterpret_cast<void* (*)()>(find("PyGILState_GetThisThreadState"));
  if (interpreter.this_thread_ == nullptr || !interpreter.MatchesOwnDescription()) {
    Refuse("an unusual build of Python " + version);
  }
  Dl_info image{};
  dladdr(reinterpret_cast<void*>(get_version), &image);
  interpreter.image_ = reinterpret_cast<Address>(image.dli_fbase);
  VisitMappings("self", [&](Address start, const std::string& file) {
    if (start == interpreter.image_) interpreter.file_ = file;
    return start == interpreter.image_;
  });
  return interpreter;
}

// From 3.13 the runtime begins with a table of offsets. Those of the large structs are taken from
// it, since they move between patch releases, and the others must be as we know them.
bool Interpreter::MatchesOwnDescription() {
  Memory memory = Memory::Direct();
  if (runtime_ == 0 || !IsReadable(memory)) return false;
  if (layout_.minor_version < 13) return true;
  const auto entry = [&](size_t in_3_13, size_t in_3_14) {
    return memory.At(runtime_ + (layout_.minor_version == 13 ? in_3_13 : in_3_14));
  };
  layout_.runtime.finalizing = entry(32, 32);
  layout_.runtime.main_interpreter = entry(40, 40) + sizeof(Address);
  layout_.interpreter.threads = entry(72, 72);
  layout_.interpreter.collecting = entry(80, 88) + entry(576, 656);
  layout_.interpreter.gil = entry(112, 120);
  const bool is_free_threaded = entry(16, 16) != 0;
  return memory.Bytes(runtime_, 8) == "xdebugpy" && !is_free_threaded &&
         entry(184, 208) == layout_.thread.frame && entry(264, 288) == layout_.frame.owner;
}

std::optional<Interpreter> Interpreter::InProcess(pid_t process) const {
  std::optional<Interpreter> other;
  VisitMappings(std::to_string(process), [&](Address start, const std::string& file) {
    if (file != file_) return false;
    other = *this;
    other->runtime_ += start - image_;
    other->code_type_ += start - image_;
    other->image_ = start;
    return true;
  });
  return other;
}

bool Interpreter::IsReadable(Memory& memory) const {
  memory.Refresh();
  return memory.At(code_type_ + PythonLayout::kTypeBasicSize) == layout_.code.size;
}

Address Interpreter::OldestThread(Memory& memory) const {
  const Address interpreter = memory.At(runtime_ + layout_.runtime.main_interpreter);
  Address oldest = 0;
  Address next = memory.At(interpreter + layout_.interpreter.threads);
  for (int count = 0; next != 0 && count < kMostThreads; ++count) {
    oldest = next;
    next = memory.At(oldest + PythonLayout::kThreadNext);
  }
  return next == 0 && !memory.has_failed() ? oldest : 0;
}

bool Interpreter::IsStateOf(Memory& memory, Address thread, pthread_t owner) const {
  return memory.At<pthread_t>(thread + layout_.thread.pthread) == owner;
}

// At shutdown the states of daemon threads are freed under them, though their frames are not. So a
// pointer from a state is followed only if shutdown had still not begun after it was read.
Address Interpreter::InnermostFrame(Memory& memory, Address thread) const {
  const auto is_shutting_down = [&] {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return memory.At(runtime_ + layout_.runtime.finalizing) != 0;
  };
  if (thread == 0 || is_shutting_down()) return 0;
  Address holder = thread;
  if (layout_.thread.c_frame != 0) {
    holder = memory.At(thread + layout_.thread.c_frame);
    if (is_shutting_down()) return 0;
  }
  const Address frame = memory.At(holder + layout_.thread.frame);
  return is_shutting_down() ? 0 : frame;
}

Address Interpreter::GilOf(Memory& memory, Address thread) const {
  if (layout_.runtime.gil != 0) return runtime_ + layout_.runtime.gil;
  return memory.At(memory.At(thread + PythonLayout::kThreadInterpreter) + layout_.interpreter.gil);
}

bool Interpreter::IsCollectingGarbage(Memory& memory, Address thread) const {
  const Address interpreter = memory.At(thread + PythonLayout::kThreadInterpreter);
  return memory.At<int>(interpreter + layout_.interpreter.collecting) == 1 &&
         memory.At(GilOf(memory, thread) + PythonLayout::kGilHolder) == thread;
}

bool Interpreter::IsPartOfGil(Memory& memory, Address thread, Address futex) const {
  return futex - GilOf(memory, thread) < PythonLayout::kGilSize;
}

}  // namespace klt::agent
