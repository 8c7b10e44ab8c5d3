#include "viewer_cli/analysis/diagnosis/framework.h"

#include <algorithm>

#include "viewer_cli/model/kernel_kinds.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer::diagnosis {

// A JAX script may load its data with PyTorch, so the kernels count for more than the files.
Framework FindFramework(const Model& model) {
  const auto has_kernel = [&](bool (*is_its)(std::string_view)) {
    std::vector<bool> is_seen(model.texts.size());
    for (const Kernel& kernel : model.kernels) {
      if (!is_seen[kernel.name] && is_its(model.texts[kernel.name])) return true;
      is_seen[kernel.name] = true;
    }
    return false;
  };
  const auto has_package = [&](std::string_view folder) {
    return std::ranges::any_of(model.python_frames, [&](const PythonFrame& frame) {
      return frame.file != 0 && model.python().FileOf(frame).short_path.starts_with(folder);
    });
  };
  const bool has_stacks = model.python_frames.size() > 1;
  const bool has_operators = std::ranges::any_of(model.texts, [](const std::string& text) {
    return IsOperator(text) || text.starts_with(kProfilerStep);
  });
  const auto kind = has_operators || has_kernel(IsPyTorchKernel)     ? Framework::kPyTorch
                    : has_kernel(IsXlaKernel) || has_package("jax/") ? Framework::kJax
                    : has_package("torch/")                          ? Framework::kPyTorch
                    : has_stacks                                     ? Framework::kOtherPython
                                                                     : Framework::kNone;
  return {kind, has_stacks || has_operators};
}

}  // namespace klt::viewer::diagnosis
