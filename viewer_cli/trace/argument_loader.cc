#include "viewer_cli/trace/argument_loader.h"

#include <numeric>
#include <protozero/varint.hpp>

#include "viewer_cli/trace/column_values.h"

namespace klt::viewer {

ArgumentLoader::ArgumentLoader(const pb::ArgumentColumns& columns, int rows,
                               const Recording& recording, Outline& outline, Trace& trace)
    : columns_(columns), recording_(recording), outline_(outline), trace_(trace) {
  if (columns.count().empty()) return;
  const int size = columns.name_id_size();
  const auto fits = [size](const auto& column) { return column.empty() || column.size() == size; };
  is_malformed_ =
      columns.count_size() != rows || !fits(columns.type()) || !fits(columns.value()) ||
      std::accumulate(columns.count().begin(), columns.count().end(), int64_t{0}) != size;
  if (is_malformed_) return;
  starts_.push_back(0);
  for (const uint32_t count : columns.count()) {
    starts_.push_back(starts_.back() + static_cast<int>(count));
  }
}

uint32_t ArgumentLoader::Append(int row, uint32_t domain) {
  if (starts_[row] == starts_[row + 1]) return 0;
  for (int i = starts_[row]; i < starts_[row + 1]; ++i) {
    StoredArgument argument{
        .bits = At(columns_.value(), i),
        .name = outline_.TextOf(recording_, columns_.name_id(i)),
        .type = EnumOf<ArgumentType>(At(columns_.type(), i), pb::ArgumentType_IsValid)};
    if (argument.type == ArgumentType::kSigned) {
      argument.bits = static_cast<uint64_t>(protozero::decode_zigzag64(argument.bits));
    } else if (argument.type == ArgumentType::kText) {
      argument.text = outline_.TextOf(recording_, std::exchange(argument.bits, 0));
    } else if (argument.type == ArgumentType::kCategory) {
      const auto name = recording_.category_names.find(std::pair(domain, argument.bits));
      if (name != recording_.category_names.end()) argument.text = name->second;
    }
    trace_.arguments.push_back(argument);
  }
  trace_.argument_ends.push_back(static_cast<uint32_t>(trace_.arguments.size()));
  return static_cast<uint32_t>(trace_.argument_ends.size() - 1);
}

}  // namespace klt::viewer
