// The fake GPU's modules, and what its kernels do.
#include <elf.h>

#include <cstdio>
#include <cstring>
#include <mutex>
#include <set>
#include <string>

#include "tests/fake_cupti/memory.h"

namespace klt::fake {
namespace {

std::atomic<bool> has_used_heap = false;

template <typename Record>
void Append(std::string& bytes, const Record& record) {
  bytes.append(reinterpret_cast<const char*>(&record), sizeof record);
}

// A symbol table, and one load as the code.
std::string CubinOf(const Work& kernel) {
  enum Section : uint16_t { kNone, kNames, kSymbols, kGlobals, kCode, kCount };
  std::string names(1, '\0');
  const auto name = [&](const std::string& text) {
    names += text + '\0';
    return static_cast<Elf64_Word>(names.size() - text.size() - 1);
  };
  std::string symbols(sizeof(Elf64_Sym), '\0');
  Append(symbols, Elf64_Sym{name(kernel.name), STT_FUNC, /*a kernel*/ 0x10, kCode, 0, 1});
  Append(symbols, Elf64_Sym{name("runs"), STT_OBJECT, 0, kGlobals, 0, sizeof Memory()});
  if (kernel.prints) Append(symbols, Elf64_Sym{name("vprintf"), STT_FUNC, 0, kNone, 0, 0});
  if (kernel.mallocs) Append(symbols, Elf64_Sym{name("malloc"), STT_FUNC, 0, kNone, 0, 0});

  Elf64_Ehdr header{};
  std::memcpy(header.e_ident, ELFMAG, SELFMAG);
  header.e_shoff = sizeof header;
  header.e_flags = 90;
  header.e_shnum = kCount;
  header.e_shstrndx = kNames;
  std::array<Elf64_Shdr, kCount> sections{};
  sections[kGlobals].sh_name = name(".nv.global");
  sections[kSymbols].sh_type = SHT_SYMTAB;
  sections[kSymbols].sh_link = kNames;
  sections[kSymbols].sh_offset = sizeof header + sizeof sections;
  sections[kSymbols].sh_size = symbols.size();
  sections[kNames].sh_offset = sections[kSymbols].sh_offset + symbols.size();
  const std::array<uint64_t, 2> load = {0x981, kernel.polls ? uint64_t{10} << 13 : 0};
  sections[kCode].sh_offset = sections[kNames].sh_offset + names.size();
  sections[kCode].sh_size = sizeof load;
  std::string cubin;
  Append(cubin, header);
  Append(cubin, sections);
  cubin += symbols + names;
  Append(cubin, load);
  return cubin;
}

}  // namespace

void LoadCodeOf(const Work& kernel) {
  static auto* const mutex = new std::recursive_mutex;
  static auto* const loaded = new std::set<std::string>;
  const std::lock_guard lock(*mutex);
  if (!loaded->insert(kernel.name).second) return;
  const std::string cubin = CubinOf(kernel);
  CUpti_ModuleResourceData module{static_cast<uint32_t>(1 + loaded->size()), cubin.size(),
                                  cubin.data()};
  CUpti_ResourceData data{};
  data.resourceDescriptor = &module;
  NotifyOfResource(CUPTI_CBID_RESOURCE_MODULE_LOADED, data);
}

void ApplyEffects(const Work& kernel) {
  if (kernel.name.starts_with("kernelight")) return;
  ++Memory();
  if (kernel.counter != nullptr) ++*kernel.counter;
  if (kernel.prints) std::puts(kernel.name.c_str());
  if (kernel.mallocs) has_used_heap = true;
}

}  // namespace klt::fake

using namespace klt::fake;

CUresult cuKernelGetFunction(CUfunction*, CUkernel) { return CUDA_ERROR_INVALID_HANDLE; }
CUresult cuFuncGetModule(CUmodule*, CUfunction) { return CUDA_SUCCESS; }

CUresult cuFuncGetName(const char** name, CUfunction hfunc) {
  *name = reinterpret_cast<const Work*>(hfunc)->name.c_str();
  return CUDA_SUCCESS;
}

CUresult cuFuncLoad(CUfunction function) {
  LoadCodeOf(WorkOf(function));
  return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction, size_t paramIndex, size_t* paramOffset, size_t* paramSize) {
  *paramOffset = 0;
  *paramSize = sizeof Work::argument;
  return paramIndex == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuModuleGetGlobal(CUdeviceptr* dptr, size_t* bytes, CUmodule, const char*) {
  *dptr = reinterpret_cast<CUdeviceptr>(&Memory());
  *bytes = sizeof Memory();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t*, CUlimit) { return CUDA_SUCCESS; }
CUresult cuCtxSetLimit(CUlimit, size_t) {
  return has_used_heap ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}
