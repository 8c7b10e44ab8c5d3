#pragma once

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <string_view>

namespace klt::agent {

// All zeros if it lies outside.
template <typename Record>
Record RecordAt(std::string_view bytes, size_t offset) {
  Record record{};
  if (offset <= bytes.size() && sizeof record <= bytes.size() - offset) {
    std::memcpy(&record, bytes.data() + offset, sizeof record);
  }
  return record;
}

// The section headers of a cubin, which is an ELF file. One that it lacks is all zeros.
class CubinSections {
 public:
  explicit CubinSections(std::string_view cubin)
      : cubin_(cubin), file_(RecordAt<Elf64_Ehdr>(cubin, 0)) {}

  Elf64_Shdr At(size_t index) const {
    return RecordAt<Elf64_Shdr>(cubin_, file_.e_shoff + index * sizeof(Elf64_Shdr));
  }

  Elf64_Shdr OfType(Elf64_Word type) const {
    // With too many sections for 16 bits, the real numbers are kept in the first.
    const size_t count = file_.e_shnum != 0 ? file_.e_shnum : At(0).sh_size;
    for (size_t i = 0; i < std::min(count, cubin_.size() / sizeof(Elf64_Shdr)); ++i) {
      if (At(i).sh_type == type) return At(i);
    }
    return {};
  }

  Elf64_Shdr OfSectionNames() const {
    return At(file_.e_shstrndx != SHN_XINDEX ? file_.e_shstrndx : At(0).sh_link);
  }

  std::string_view ContentOf(size_t index) const {
    return cubin_.substr(std::min<size_t>(At(index).sh_offset, cubin_.size()), At(index).sh_size);
  }

  // 90 for sm_90. Version 8 of NVIDIA's ABI moved it to the second byte.
  uint32_t Architecture() const {
    return (file_.e_ident[EI_ABIVERSION] >= 8 ? file_.e_flags >> 8 : file_.e_flags) & 0xFF;
  }

 private:
  std::string_view cubin_;
  Elf64_Ehdr file_;
};

}  // namespace klt::agent
