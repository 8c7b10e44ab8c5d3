#include "viewer_cli/model/python_files.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "proto/conventions.h"

namespace klt::viewer {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// PyTorch's profiler takes the folders of sys.path off its paths, which leaves only the name of a
// package to go by. Each list has a space around every name.
constexpr std::string_view kFrameworks =
    " cupy cupy_backends cupyx functorch jax jaxlib numba numpy torch triton ";
constexpr std::string_view kLibraries =
    " PIL _pytest absl accelerate aiter apex bitsandbytes click composer cv2 datasets deepspeed "
    "diffusers einops equinox fire flash_attn flashinfer flax fvcore huggingface_hub hydra "
    "ipykernel IPython keras lightning lightning_fabric lightning_utilities liger_kernel megatron "
    "mmcv mmengine optax pandas peft pluggy pytorch_lightning ray safetensors scipy "
    "sentence_transformers sglang sklearn sympy tensorboard timm tokenizers torch_geometric "
    "torchao torchaudio torchmetrics torchrec torchvision tornado tqdm traitlets "
    "transformer_engine transformers trl typer typing_extensions vllm wandb wrapt xformers ";
constexpr std::string_view kStandardModules =
    " _collections_abc _weakrefset abc argparse asyncio bdb cProfile codecs collections concurrent "
    "contextlib contextvars copy copyreg ctypes dataclasses enum functools genericpath gzip "
    "importlib inspect json linecache logging multiprocessing os pathlib pdb pickle posixpath "
    "queue random re runpy selectors shutil socket subprocess tempfile threading timeit traceback "
    "types typing unittest warnings weakref zipfile ";

// By these a framework is known where it was built from source, or installed as editable.
constexpr auto kLandmarks =
    std::to_array<std::string_view>({"/torch/_", "/torch/autograd/", "/torch/cuda/", "/torch/nn/",
                                     "/torch/optim/", "/jax/_src/", "/triton/runtime/", "/cupy/_"});

constexpr auto kPackageFolders =
    std::to_array<std::string_view>({"/site-packages/", "/dist-packages/", ".egg/", ".whl/",
                                     "/huggingface/modules/", "/torch/hub/"});

std::string_view PackageOf(std::string_view path) {
  return path.substr(0, path.find_first_of("/."));
}

bool IsAmong(std::string_view name, std::string_view list) {
  return list.find(absl::StrCat(" ", std::string(name), " ")) != kNowhere;
}

PythonFile InstalledFile(std::string_view path) {
  return {IsAmong(PackageOf(path), kFrameworks) ? CodeKind::kFramework : CodeKind::kLibrary,
          std::string(path)};
}

// "threading.py" of "/usr/lib/python3.12/threading.py".
std::optional<std::string_view> PathInStandardLibrary(std::string_view path) {
  for (const std::string_view folder : {"/lib/python3.", "/lib64/python3."}) {
    const size_t at = path.rfind(folder);
    const size_t end = at == kNowhere ? at : path.find('/', at + folder.size());
    if (end != kNowhere) return path.substr(end + 1);
  }
  return std::nullopt;
}

PythonFile FileWithoutPath(std::string_view name) {
  if (name == kTritonFrameFile) return {CodeKind::kFramework, std::string(name)};
  if (name.starts_with("<frozen ")) return {CodeKind::kStandard, std::string(name)};
  const bool was_typed = name.starts_with("<stdin") || name.starts_with("<ipython-input") ||
                         name.starts_with("<python-input") || name.starts_with("<timed ") ||
                         name == "<console>" || name == "<magic-timeit>";
  return {was_typed ? CodeKind::kOwn : CodeKind::kGenerated, std::string(name)};
}

PythonFile Classify(std::string_view path, const std::set<std::string_view>& framework_folders) {
  if (path.starts_with('<')) return FileWithoutPath(path);
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (IsInductorFile(path)) return {CodeKind::kGenerated, std::string(name)};
  for (const std::string_view folder : kPackageFolders) {
    const size_t at = path.rfind(folder);
    if (at != kNowhere) return InstalledFile(path.substr(at + folder.size()));
  }
  if (const auto inside = PathInStandardLibrary(path)) {
    return {CodeKind::kStandard, std::string(*inside)};
  }
  for (const std::string_view folder : framework_folders) {
    if (!path.starts_with(folder)) continue;
    return InstalledFile(path.substr(folder.rfind('/', folder.size() - 2) + 1));
  }
  // `record --pytorch` wraps some of PyTorch's functions in one.
  if (name == "sitecustomize.py") return {CodeKind::kStandard, std::string(name)};
  // What pip writes for a package's commands, such as bin/torchrun.
  if (name.find('.') == kNowhere && path.substr(0, path.size() - name.size()).ends_with("/bin/")) {
    return {CodeKind::kStandard, std::string(name)};
  }
  const std::string_view package = PackageOf(path);
  if (IsAmong(package, kStandardModules)) return {CodeKind::kStandard, std::string(path)};
  if (IsAmong(package, kFrameworks) || IsAmong(package, kLibraries)) return InstalledFile(path);
  return {CodeKind::kOwn, std::string(path)};
}

std::set<std::string_view> FrameworkFolders(const Trace& trace, const std::set<uint32_t>& texts) {
  std::set<std::string_view> folders;
  for (const uint32_t text : texts) {
    const std::string_view path = trace.texts[text];
    for (const std::string_view landmark : kLandmarks) {
      const size_t at = path.rfind(landmark);
      if (at != kNowhere) folders.insert(path.substr(0, at + landmark.find('/', 1) + 1));
    }
  }
  return folders;
}

// The text "<string>" if it is the program of `python -c`, and 0 if it is only what exec ran.
// multiprocessing starts its children with -c too.
uint32_t CommandOfPython(const Trace& trace) {
  uint32_t text = 0;
  for (const PythonFrame& frame : trace.python_frames) {
    if (trace.texts[frame.function] == "spawn_main") return 0;
    if (frame.caller == 0 && trace.texts[frame.file] == "<string>" &&
        trace.texts[frame.function] == "<module>") {
      text = frame.file;
    }
  }
  return text;
}

// Frames are in the order of their depth along each stack, so the first is the outermost.
void AdoptProgramsPackage(const Trace& trace, const std::set<uint32_t>& texts,
                          std::vector<PythonFile>& files) {
  const auto first = std::ranges::find_if(trace.python_frames, [&](const PythonFrame& frame) {
    return files[frame.file].kind == CodeKind::kLibrary;
  });
  if (first == trace.python_frames.end()) return;
  const std::string package(PackageOf(files[first->file].short_path));
  for (const uint32_t text : texts) {
    if (PackageOf(files[text].short_path) == package) files[text].kind = CodeKind::kOwn;
  }
}

void TakeOffCommonFolder(const std::vector<PythonFile*>& own) {
  std::optional<std::string> folder;
  for (const PythonFile* file : own) {
    const std::string& path = file->short_path;
    if (!path.starts_with('/')) continue;
    if (!folder) folder = path;
    folder->erase(std::ranges::mismatch(*folder, path).in1, folder->end());
    folder->resize(folder->rfind('/') + 1);
  }
  if (!folder || *folder == "/") return;
  for (PythonFile* file : own) {
    if (file->short_path.starts_with('/')) file->short_path.erase(0, folder->size());
  }
}

}  // namespace

// Inductor names a file by a hash, and its folder by two letters of that.
bool IsInductorFile(std::string_view path) {
  constexpr size_t kNameLength = 55;
  if (path.size() < kNameLength + 3 || !path.ends_with(".py")) return false;
  const std::string_view name = path.substr(path.size() - kNameLength);
  return path.substr(path.size() - kNameLength - 3, 2) == name.substr(1, 2) &&
         std::ranges::all_of(name.substr(0, kNameLength - 3),
                             [](char letter) { return absl::ascii_isalnum(letter); });
}

std::vector<PythonFile> ClassifyPythonFiles(const Trace& trace) {
  std::set<uint32_t> texts;
  for (const PythonFrame& frame : trace.python_frames) {
    if (frame.file != 0) texts.insert(frame.file);
  }
  std::vector<PythonFile> files(texts.empty() ? 1 : *texts.rbegin() + size_t{1});
  const std::set<std::string_view> framework_folders = FrameworkFolders(trace, texts);
  for (const uint32_t text : texts) files[text] = Classify(trace.texts[text], framework_folders);
  if (const uint32_t text = CommandOfPython(trace)) files[text].kind = CodeKind::kOwn;
  std::vector<PythonFile*> own;
  for (const uint32_t text : texts) {
    if (files[text].kind == CodeKind::kOwn) own.push_back(&files[text]);
  }
  if (own.empty()) AdoptProgramsPackage(trace, texts, files);
  TakeOffCommonFolder(own);
  return files;
}

}  // namespace klt::viewer
