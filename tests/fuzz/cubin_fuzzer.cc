// A cubin's sections, symbols, relocations and line table.
#include <cstdint>
#include <string>

#include "viewer_cli/symbols/cubin.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr uint32_t kSections = 48;
  constexpr uint64_t kCodeBytes = 512;
  const klt::viewer::Cubin cubin({reinterpret_cast<const char*>(data), size});
  // Copying the texts lets the sanitizer see one that points outside the file.
  std::string texts;
  for (uint32_t section = 0; section < kSections; ++section) {
    texts = cubin.SectionName(section);
    for (uint64_t offset = 0; offset < kCodeBytes; offset += 64) {
      if (const auto* function = cubin.FunctionAt({section, offset})) {
        texts += function->symbol;
        cubin.Find(function->symbol);
        cubin.BarriersOf(*function);
      }
      for (const auto& row : cubin.LinesAt({section, offset})) {
        (texts = cubin.FileOf(row).folder) += cubin.FileOf(row).name;
      }
    }
  }
  return 0;
}
