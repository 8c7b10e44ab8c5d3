#include "cupti_agent/python/autograd.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string_view>

#include "common/base/failure.h"
#include "cupti_agent/python/memory.h"

namespace klt::agent {
namespace {

constexpr const char* kLibrary = "libtorch_cpu.so";
constexpr const char* kNextNumber = "_ZN2at15sequence_number17get_and_incrementEv";
constexpr const char* kThreadNumber = "_ZN2at14RecordFunction15currentThreadIdEv";
constexpr const char* kCurrentNode = "_ZN5torch8autograd16get_current_nodeEv";
constexpr const char* kCurrentPass = "_ZN5torch8autograd25get_current_graph_task_idEv";
// A symbol does not show what its function returns, but these two show how nodes are owned.
constexpr const char* kTakesSharedNode =
    "_ZN5torch8autograd4impl20set_grad_accumulatorERKN2at6TensorESt8weak_ptrINS0_4NodeEE";
constexpr const char* kTakesIntrusiveNode =
    "_ZN5torch8autograd4impl20set_grad_accumulatorERKN2at6TensorEN3c1018weak_intrusive_ptrINS0_"
    "4NodeENS6_6detail34intrusive_target_default_null_typeIS8_EEEE";

// After the table of virtual functions come a std::weak_ptr to the node, or else its own counts.
constexpr size_t kSequenceOfSharedNode = 24;
constexpr size_t kSequenceOfIntrusiveNode = 16;
constexpr size_t kThreadAfterSequence = 24;

// As c10::intrusive_ptr. The engine holds the node too, so this is never the last reference.
struct IntrusivePointer {
  struct Target {
    const void* virtual_functions;
    uint64_t counts;
  };
  IntrusivePointer(const IntrusivePointer&) = delete;
  IntrusivePointer& operator=(const IntrusivePointer&) = delete;
  ~IntrusivePointer() {
    if (target != nullptr) __atomic_fetch_sub(&target->counts, 1, __ATOMIC_ACQ_REL);
  }
  Target* get() const { return target; }

  Target* target;
};

template <typename Pointer>
Address NodeFrom(void* function) {
  return reinterpret_cast<Address>(reinterpret_cast<Pointer (*)()>(function)().get());
}

uint64_t (*next_number)() = nullptr;
uint64_t (*thread_number)() = nullptr;
void (*visit_new_node)(NodeNumber) noexcept = nullptr;

uint64_t NextNumberAndVisit() {
  const uint64_t sequence = next_number();
  visit_new_node({thread_number(), sequence});
  return sequence;
}

[[noreturn]] void RefusePyTorch() {
  throw Failure(notice::kNoForwardLines, Autograd::UnknownBuild().message);
}

}  // namespace

std::optional<Autograd> Autograd::OfThisProcess() {
  const std::optional<LoadedLibrary> library = LoadedLibrary::Named(kLibrary);
  if (!library) return std::nullopt;
  Autograd autograd(*library);
  autograd.counts_inside_node_ = library->Find(kTakesIntrusiveNode) != nullptr;
  autograd.current_node_ = library->Find(kCurrentNode);
  autograd.current_pass_ = reinterpret_cast<int (*)()>(library->Find(kCurrentPass));
  if (autograd.current_node_ == nullptr || autograd.current_pass_ == nullptr ||
      (!autograd.counts_inside_node_ && library->Find(kTakesSharedNode) == nullptr)) {
    RefusePyTorch();
  }
  return autograd;
}

void Autograd::WatchNewNodes(void (*visit)(NodeNumber) noexcept) const {
  next_number = reinterpret_cast<uint64_t (*)()>(library_.Find(kNextNumber));
  thread_number = reinterpret_cast<uint64_t (*)()>(library_.Find(kThreadNumber));
  visit_new_node = visit;
  void* replacement = reinterpret_cast<void*>(&NextNumberAndVisit);
  if (next_number == nullptr || thread_number == nullptr ||
      !library_.Redirect(kNextNumber, replacement)) {
    RefusePyTorch();
  }
}

void Autograd::WatchOtherLibraries() {
  for (const LoadedLibrary& library : LoadedLibrary::Needing(kLibrary)) {
    if (watched_.insert(library.id()).second) {
      library.Redirect(kNextNumber, reinterpret_cast<void*>(&NextNumberAndVisit));
    }
  }
}

Notice Autograd::UnknownBuild() {
  return {notice::kNoForwardLines,
          "kernels of the backward pass are not tied to their forward lines, because Kernelight "
          "does not know this build of PyTorch. It knows releases 2.1 to 2.14."};
}

std::optional<int> Autograd::CurrentPass() const {
  const int pass = current_pass_();
  return pass >= 0 ? std::optional(pass) : std::nullopt;
}

std::optional<Autograd::Node> Autograd::CurrentNode() const {
  const Address node = counts_inside_node_ ? NodeFrom<IntrusivePointer>(current_node_)
                                           : NodeFrom<std::shared_ptr<void>>(current_node_);
  if (node == 0) return std::nullopt;
  Memory memory = Memory::Direct();
  const Address sequence =
      node + (counts_inside_node_ ? kSequenceOfIntrusiveNode : kSequenceOfSharedNode);
  const Address type_info = memory.At(memory.At(node) - sizeof(Address));
  return Node{.number = {memory.At(sequence + kThreadAfterSequence), memory.At(sequence)},
              .type = type_info != 0 ? memory.At<const char*>(type_info + sizeof(Address)) : ""};
}

std::string Autograd::NameOf(const Node& node) {
  // GCC puts a star before the name of a type that is private to its file.
  const char* mangled = node.type + (node.type[0] == '*' ? 1 : 0);
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), &std::free);
  const std::string_view name = demangled != nullptr ? demangled.get() : mangled;
  const size_t scope_end = name.substr(0, name.find('<')).rfind(':');
  return std::string(name.substr(scope_end + 1));
}

bool Autograd::IsWrittenInPython(const Node& node) {
  return std::string_view(node.type) == "N5torch8autograd6PyNodeE";
}

}  // namespace klt::agent
