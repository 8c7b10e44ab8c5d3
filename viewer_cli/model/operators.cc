#include "viewer_cli/model/operators.h"

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "viewer_cli/model/arguments.h"
#include "viewer_cli/model/range_owners.h"
#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

// Each with the place of its first matrix among its inputs.
constexpr auto kProducts =
    std::to_array<std::pair<std::string_view, size_t>>({{"aten::mm", 0},
                                                        {"aten::bmm", 0},
                                                        {"aten::mv", 0},
                                                        {"aten::_int_mm", 0},
                                                        {"aten::_scaled_mm", 0},
                                                        {"aten::addmm", 1},
                                                        {"aten::addmm_", 1},
                                                        {"aten::addmv", 1},
                                                        {"aten::addmv_", 1},
                                                        {"aten::baddbmm", 1},
                                                        {"aten::baddbmm_", 1},
                                                        {"aten::addbmm", 1},
                                                        {"aten::_addmm_activation", 1}});

// From the bracket that `text` starts with to the one that closes it; empty if none does.
std::string_view Bracketed(std::string_view text) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    depth += text[i] == '[' ? 1 : text[i] == ']' ? -1 : 0;
    if (depth <= 0) return text.substr(0, i == 0 ? 0 : i + 1);
  }
  return "";
}

// Empty for an input that is no tensor.
std::vector<int64_t> SizeOfInput(std::string_view sizes, size_t input) {
  std::string_view item;
  for (size_t i = 0, at = 1; i <= input; ++i, at += item.size()) {
    at = sizes.find('[', at);
    if (at == kNotFound) return {};
    item = Bracketed(sizes.substr(at));
  }
  std::vector<int64_t> dimensions;
  for (const std::string_view number : SplitList(item, "[], ")) {
    const std::optional<uint64_t> size = ParseCount(number);
    if (!size || *size > INT64_MAX) return {};
    dimensions.push_back(static_cast<int64_t>(*size));
  }
  return dimensions;
}

}  // namespace

std::optional<MatrixProduct> ProductOf(const Operator& op) {
  const auto* kind = std::ranges::find(kProducts, op.name, [](auto each) { return each.first; });
  if (kind == kProducts.end()) return std::nullopt;
  const std::vector<int64_t> a = SizeOfInput(op.sizes, kind->second);
  const std::vector<int64_t> b = SizeOfInput(op.sizes, kind->second + 1);
  if (a.size() == 2 && b.size() == 1 && a[1] == b[0]) return MatrixProduct{1, a[0], 1, a[1]};
  if (a.size() == 2 && b.size() == 2 && a[1] == b[0]) return MatrixProduct{1, a[0], b[1], a[1]};
  if (a.size() == 3 && b.size() == 3 && a[2] == b[1]) return MatrixProduct{a[0], a[1], b[2], a[2]};
  return std::nullopt;
}

const std::optional<Operator>& Operators::Named(uint32_t name, uint32_t domain) {
  const auto [entry, is_new] = by_name_.try_emplace({name, domain});
  if (!is_new) return entry->second;
  const std::string_view full = model_.texts[name];
  const std::string_view plain = WithoutCallSuffix(full);
  const bool is_operator =
      IsOperator(plain) || plain.size() < full.size() || model_.texts[domain] == kOperatorDomain;
  if (is_operator && !plain.starts_with(kProfilerStep)) {
    constexpr std::string_view kSizes = ", sizes = ";
    const size_t at = full.find(kSizes, plain.size());
    entry->second = {plain, at == kNotFound ? "" : Bracketed(full.substr(at + kSizes.size()))};
  }
  return entry->second;
}

std::optional<Operators::Use> Operators::Of(const GpuWork& item) {
  const auto& scope = model_.scopes[model_.graph_nodes[item.graph_node].scope];
  for (size_t i = scope.size(); i-- > 0;) {
    if (const std::optional<Operator>& op = Named(scope[i].name, scope[i].domain)) return Use{*op};
  }
  const uint32_t call = model_.links().CallOf(item.id);
  if (call == kNoEvent) return std::nullopt;
  const RangeOwners& owners = model_.owners();
  // Libraries put a few ranges of their own inside an operator.
  constexpr int kDeepestInside = 8;
  uint32_t id = owners.InnermostOf(call);
  for (int depth = 0; id != kNoEvent && depth < kDeepestInside; ++depth, id = owners.ParentOf(id)) {
    const Range range = model_.ranges[id];
    std::optional<Operator> op = Named(range.name, range.domain);
    if (!op) continue;
    const std::vector<Argument> arguments = model_.ArgumentsOf(range.arguments);
    if (const Argument* sizes = FindArgument(arguments, kSizesArgument)) op->sizes = sizes->text;
    if (const Argument* types = FindArgument(arguments, kTypesArgument)) op->types = types->text;
    return Use{*op, id};
  }
  return std::nullopt;
}

}  // namespace klt::viewer
