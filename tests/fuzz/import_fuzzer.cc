// Both importers: the content chooses between them. What they write must be readable.
#include <cstdint>
#include <sstream>

#include "tests/fuzz/scratch_file.h"
#include "viewer_cli/exchange/imported.h"
#include "viewer_cli/trace/load.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using klt::fuzz::ScratchFile;
  klt::viewer::Imported imported;
  const std::string path = ScratchFile("import", {reinterpret_cast<const char*>(data), size});
  std::ostringstream trace;
  if (!Import(path, imported).ok() || !WriteImported(imported, /*run_id=*/1, trace).ok()) return 0;
  if (!klt::viewer::LoadTrace({ScratchFile("imported", trace.str())}).ok()) std::abort();
  return 0;
}
