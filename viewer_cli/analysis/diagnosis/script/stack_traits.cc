#include "viewer_cli/analysis/diagnosis/script/stack_traits.h"

#include <absl/container/flat_hash_map.h>

#include <array>
#include <string_view>

#include "viewer_cli/model/python_lines.h"

namespace klt::viewer::diagnosis {
namespace {

// Both are matched at their starts.
struct Sign {
  std::string_view file;
  std::string_view function;
  uint32_t traits;
};

constexpr std::string_view kLoader = "torch/utils/data/dataloader.py";

constexpr auto kSigns = std::to_array<Sign>({
    {kLoader, "", kLoadsData},
    {kLoader, "_get_data", kAwaitsWorkers},
    {kLoader, "_try_get_data", kAwaitsWorkers},
    {kLoader, "_get_iterator", kStartsWorkers},
    {kLoader, "_shutdown_workers", kStartsWorkers},
    {"torch/utils/data/_utils/fetch.py", "", kFetches},
    {"datasets/", "", kLoadsData},
    {"grain/", "", kLoadsData},
    {"nvidia/dali/", "", kLoadsData},
    {"tensorflow/python/data/", "", kLoadsData},
    {"webdataset/", "", kLoadsData},
    {"torch/serialization.py", "save", kSaves},
    {"torch/distributed/checkpoint/", "", kSaves},
    {"safetensors/", "save", kSaves},
    {"orbax/", "", kSaves},
    {"flax/serialization.py", "", kSaves},
    {"numpy/lib/", "save", kSaves},
    {"transformers/", "save_pretrained", kSaves},
    {"torchvision/utils.py", "save_image", kSaves},
    {"PIL/Image.py", "save", kSaves},
    {"torch/serialization.py", "load", kReadsFile},
    {"safetensors/", "load", kReadsFile},
    {"numpy/lib/", "load", kReadsFile},
    {"logging/", "", kLogs},
    {"json/", "dump", kLogs},
    {"csv.py", "write", kLogs},
    {"pandas/", "to_csv", kLogs},
    {"matplotlib/", "", kLogs},
    {"mlflow/", "", kLogs},
    {"tensorboard", "", kLogs},
    {"torch/utils/tensorboard/", "", kLogs},
    {"tqdm/", "refresh", kLogs},
    {"wandb/", "", kLogs},
    {"jax/_src/pjit.py", "cache_miss", kTracesJax},
    {"jax/_src/api.py", "block_until_ready", kAwaitsJax},
    {"jax/_src/api.py", "device_get", kAwaitsJax},
    {"jax/_src/array.py", "_value", kAwaitsJax},
    {"jax/_src/array.py", "block_until_ready", kAwaitsJax},
    {"jax/_src/api.py", "device_put", kUploadsToJax},
    {"jax/_src/numpy/array_constructors.py", "", kUploadsToJax},
    {"optax/", "", kRunsOptax},
    {"torch/fx/traceback.py", "format_stack", kChecksAnomalies},
    {"torch/cuda/memory.py", "empty_cache", kEmptiesCache},
    {"torch/accelerator/memory.py", "empty_cache", kEmptiesCache},
    {"torch/nn/modules/module.py", "_apply", kMovesModule},
    {"torch/nn/modules/module.py", "_call_impl", kCallsModule},
    {"torch/optim/", "_single_tensor_", kStepsEachTensor},
    {"torch/amp/grad_scaler.py", "_maybe_opt_step", kScalesGradients},
    {"", "torch_dynamo_resume_in", kBreaksGraph},
    {"torch/autograd/graph.py", "_engine_run_backward", kAwaitsBackward},
    {"torch/autograd/__init__.py", "backward", kAwaitsBackward},
    {"queue.py", "get", kAwaitsQueue},
    {"multiprocessing/queues.py", "get", kAwaitsQueue},
    {"torch/_dynamo/convert_frame.py", "_compile", kCompiles},
    {"torch/_inductor/cudagraph_trees.py", "record_function", kCompiles},
});

uint32_t TraitsOf(const Model& model, const PythonFrame& frame) {
  const PythonFile& file = model.python().FileOf(frame);
  std::string_view function = model.texts[frame.function];
  function.remove_prefix(function.rfind('.') + 1);
  uint32_t traits = 0;
  for (const Sign& sign : kSigns) {
    if (file.kind == CodeKind::kOwn && !sign.file.empty()) continue;
    if (file.short_path.starts_with(sign.file) && function.starts_with(sign.function)) {
      traits |= sign.traits;
    }
  }
  return traits;
}

}  // namespace

std::vector<uint32_t> FindTraits(const Model& model) {
  std::vector<uint32_t> traits(model.python_frames.size());
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> by_function;
  for (uint32_t stack = 1; stack < traits.size(); ++stack) {
    const PythonFrame& frame = model.python_frames[stack];
    const auto [known, is_new] = by_function.try_emplace({frame.file, frame.function});
    if (is_new) known->second = TraitsOf(model, frame);
    traits[stack] = traits[frame.caller] | known->second;
    if (model.python().SiteOf(stack).is_compiling) traits[stack] |= kCompiles;
    if (frame.module_class != 0) traits[stack] |= kCallsModule;
  }
  return traits;
}

}  // namespace klt::viewer::diagnosis
