#include "cupti_agent/tracing/nvtx_payloads.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "common/base/aligned.h"
#include "cupti_agent/tracing/nvtx_recorder.h"
#include "cupti_agent/tracing/nvtx_values.h"
#include "cupti_agent/tracing/packed_arguments.h"
#include "proto/slice_kinds.h"

namespace klt::agent {
namespace {

using Entry = NvtxSchema::Entry;
using Form = ValueType::Form;

// For one NVTX call. They also end a schema that contains itself.
constexpr size_t kMaxArguments = 256;
constexpr size_t kMaxElements = 64;
constexpr size_t kMaxValueBytes = 4096;
constexpr size_t kMaxPackedBytes = size_t{64} << 10;
constexpr size_t kMaxPayloadBytes = size_t{1} << 30;
constexpr size_t kMaxSteps = 4096;
constexpr int kMaxDepth = 8;

constexpr std::string_view kCategoryName = "category";
constexpr std::string_view kColorName = "color";

constexpr uint64_t kArrayFlags = 7 << 4;
constexpr uint64_t kOffsetFlags =
    NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE | NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE;

// Unwinds to the payload, whose arguments so far are kept.
struct Unreadable {};

struct Layout {
  size_t size = 0;
  size_t alignment = 1;
};

std::string_view Part(std::string_view bytes, size_t offset, size_t size = std::string_view::npos) {
  if (offset > bytes.size() || (size != std::string_view::npos && size > bytes.size() - offset)) {
    throw Unreadable();
  }
  return bytes.substr(offset, size);
}

size_t Product(size_t count, size_t size) {
  if (size != 0 && count > kMaxPayloadBytes / size) throw Unreadable();
  return count * size;
}

// As much as there is. Through the kernel, so that a wrong pointer cannot crash the program.
std::string CopyFrom(uintptr_t address, size_t most) {
  constexpr size_t kPageBytes = 4096;
  std::string bytes(std::min(most, kPageBytes), '\0');
  // A transfer that fails stops between two pieces, so the next page is a piece of its own.
  const size_t first = std::min(bytes.size(), kPageBytes - address % kPageBytes);
  auto* const start = reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
  const iovec target{bytes.data(), bytes.size()};
  const std::array<iovec, 2> pieces{{{start, first}, {start + first, bytes.size() - first}}};
  bytes.resize(std::max<ssize_t>(process_vm_readv(getpid(), &target, 1, pieces.data(), 2, 0), 0));
  return bytes;
}

bool IsString(const Entry& entry) {
  const std::optional<ValueType> type = PredefinedType(entry.type);
  return type && type->form == Form::kString;
}

bool IsUnion(const NvtxSchema& schema) {
  return schema.type == NVTX_PAYLOAD_SCHEMA_TYPE_UNION ||
         schema.type == NVTX_PAYLOAD_SCHEMA_TYPE_UNION_WITH_INTERNAL_SELECTOR;
}

// Whether the entry holds an address or an offset in place of its value. A string that has no
// length of any kind is a `char*`.
bool IsIndirect(const Entry& entry) {
  return (entry.flags & (NVTX_PAYLOAD_ENTRY_FLAG_POINTER | kOffsetFlags)) != 0 ||
         (IsString(entry) && (entry.flags & kArrayFlags) == 0 && entry.detail == 0);
}

class Reader {
 public:
  Reader(uint32_t domain, std::span<const nvtxPayloadData_t> payloads, NvtxDetails& details)
      : domain_(domain), payloads_(payloads), details_(details) {}

  void ReadAll() {
    for (const nvtxPayloadData_t& payload : payloads_) {
      try {
        Read(payload);
      } catch (const Unreadable&) {
        details_.is_whole = false;
      }
    }
  }

 private:
  // Where a value stands.
  struct Place {
    std::string name{};
    uint64_t flags = 0;  // Its own, and HIDE if that is set further out.
    int depth = 0;
  };
  // Of a struct's entries so far, for those that later ones take as a length or a selector.
  using Numbers = std::vector<uint64_t>;

  static std::string_view BytesOf(const nvtxPayloadData_t& payload) {
    if (payload.payload == nullptr) return {};
    return {static_cast<const char*>(payload.payload), std::min(payload.size, kMaxPayloadBytes)};
  }

  void Read(const nvtxPayloadData_t& payload) {
    if (payload.schemaId == NVTX_TYPE_PAYLOAD_SCHEMA_REFERENCED) return;
    base_ = BytesOf(payload);
    Entry whole{.type = payload.schemaId};
    Place place{.name = std::string(slice::kPayload)};
    if (const std::optional<ValueType> type = PredefinedType(payload.schemaId)) {
      const bool has_size = payload.size != SIZE_MAX;
      if (!has_size && payload.schemaId == NVTX_TYPE_PAYLOAD_SCHEMA_RAW) throw Unreadable();
      if (type->form == Form::kString && !has_size) {
        whole.flags = NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED;
      } else if (has_size && (type->form == Form::kString || base_.size() >= 2 * type->size)) {
        whole.flags = NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE;
        whole.detail = base_.size() / type->size;
      }
    } else if (const NvtxSchema& schema = SchemaOf(payload.schemaId); !schema.is_enumeration) {
      if (schema.type == NVTX_PAYLOAD_SCHEMA_TYPE_UNION) throw Unreadable();  // Without a selector.
      if (details_.schema_name.empty()) details_.schema_name = schema.name;
      place.name.clear();
    }
    ReadValues(whole, base_, place, {});
  }

  const NvtxSchema& SchemaOf(uint64_t id) const {
    const NvtxSchema* schema = FindSchema(domain_, id);
    if (schema == nullptr) throw Unreadable();
    return *schema;
  }

  void Step(int depth) {
    if (++steps_ > kMaxSteps || depth > kMaxDepth) throw Unreadable();
  }

  Layout LayoutOf(uint64_t type, int depth) {
    if (const std::optional<ValueType> known = PredefinedType(type))
      return {known->size, known->size};
    const NvtxSchema& schema = SchemaOf(type);
    if (schema.is_enumeration) return {schema.size, schema.size};
    Layout layout;
    for (const Entry& entry : schema.entries) {
      Step(depth);
      if (entry.type == NVTX_PAYLOAD_ENTRY_TYPE_UNION_SELECTOR) continue;
      const Layout element = ElementLayout(schema, entry, depth);
      const size_t count = IsIndirect(entry) ? 1 : FixedCount(entry).value_or(1);
      const size_t start = IsUnion(schema) ? entry.offset : OffsetOf(entry, element, layout.size);
      layout = {std::max(layout.size, start + Product(count, element.size)),
                std::max(layout.alignment, element.alignment)};
    }
    layout.size = schema.size != 0 ? schema.size : Aligned(layout.size, layout.alignment);
    return layout;
  }

  Layout ElementLayout(const NvtxSchema& schema, const Entry& entry, int depth) {
    Layout layout = IsIndirect(entry) ? Layout{8, 8} : LayoutOf(entry.type, depth + 1);
    if (schema.packing != 0) layout.alignment = std::min(layout.alignment, schema.packing);
    return layout;
  }

  static size_t OffsetOf(const Entry& entry, Layout layout, size_t previous_end) {
    return entry.offset != 0 ? entry.offset : Aligned(previous_end, layout.alignment);
  }

  static std::optional<size_t> FixedCount(const Entry& entry) {
    const uint64_t array = entry.flags & kArrayFlags;
    const bool is_fixed = array == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE ||
                          (array == 0 && IsString(entry) && entry.detail != 0);
    return is_fixed ? std::optional(entry.detail) : std::nullopt;
  }

  // Returns how many bytes it takes.
  size_t ReadStruct(const NvtxSchema& schema, std::string_view bytes, const Place& outer) {
    Numbers numbers;
    size_t end = 0;
    size_t alignment = 1;
    for (const Entry& entry : schema.entries) {
      const Layout layout = ElementLayout(schema, entry, outer.depth);
      const size_t start = OffsetOf(entry, layout, end);
      const std::string_view rest = Part(bytes, start);
      const size_t size = ReadEntry(entry, rest, Inside(outer, schema, entry), numbers);
      // The lengths of a grid's sides stand for their product.
      uint64_t number = 1;
      for (size_t at = 0; at < size && at < 64 && layout.size - 1 < 8; at += layout.size) {
        const uint64_t side = WholeNumberOf(rest.substr(at, layout.size));
        const bool is_terminator =
            (entry.flags & kArrayFlags) == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED &&
            side == 0;
        if (!is_terminator) number *= side;
      }
      numbers.push_back(number);
      end = start + size;
      alignment = std::max(alignment, layout.alignment);
    }
    return schema.size != 0 ? schema.size : Aligned(end, alignment);
  }

  static Place Inside(const Place& outer, const NvtxSchema& schema, const Entry& entry) {
    std::string name = entry.name;
    if (name.empty()) name = "entry " + std::to_string(&entry - schema.entries.data());
    return {outer.name.empty() ? name : outer.name + "." + name,
            entry.flags | (outer.flags & NVTX_PAYLOAD_ENTRY_FLAG_HIDE), outer.depth + 1};
  }

  size_t ReadEntry(const Entry& entry, std::string_view bytes, const Place& place,
                   const Numbers& numbers) {
    if (!IsIndirect(entry)) return ReadValues(entry, bytes, place, numbers);
    const uint64_t target = WholeNumberOf(Part(bytes, 0, 8));
    // The entries after this one can be found whatever it points to.
    try {
      if ((entry.flags & NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE) != 0) {
        ReadValues(entry, Part(base_, target), place, numbers);
      } else if ((entry.flags & NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE) != 0) {
        ReadValues(entry, Part(Part(bytes, 8), target), place, numbers);
      } else {
        Follow(entry, target, place, numbers);
      }
    } catch (const Unreadable&) {
      details_.is_whole = false;
    }
    return 8;
  }

  void Follow(const Entry& entry, uintptr_t address, const Place& place, const Numbers& numbers) {
    for (const nvtxPayloadData_t& payload : payloads_) {
      const uintptr_t offset = address - reinterpret_cast<uintptr_t>(payload.payload);
      if (payload.size == SIZE_MAX || offset >= BytesOf(payload).size()) continue;
      ReadValues(entry, BytesOf(payload).substr(offset), place, numbers);
      return;
    }
    // Any other memory may be managed, and reading it would move its pages.
    if (address != 0 &&
        (IsString(entry) || (entry.flags & NVTX_PAYLOAD_ENTRY_FLAG_DEEP_COPY) != 0)) {
      ReadValues(entry, CopyFrom(address, kMaxValueBytes), place, numbers);
    } else {
      Add({.type = ArgumentType::kAddress, .bits = address}, place);
    }
  }

  // An entry's one value or its array, wherever that lies. Returns how many bytes it takes.
  size_t ReadValues(const Entry& entry, std::string_view bytes, const Place& place,
                    const Numbers& numbers) {
    const std::optional<ValueType> type = PredefinedType(entry.type);
    const uint64_t array = entry.flags & kArrayFlags;
    std::optional<size_t> count = FixedCount(entry);
    size_t terminator = 0;
    if (array == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_INDEX) {
      count = NumberAt(numbers, entry.detail);
    } else if (array == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_PAYLOAD_INDEX) {
      count = LengthInPayload(entry.detail);
    } else if (!count && (array != 0 || IsString(entry))) {
      if (IsString(entry) && entry.detail != 0) throw Unreadable();  // A list of strings.
      terminator = LayoutOf(entry.type, place.depth).size;
      count = CountUntilZero(bytes, terminator);
    }
    if (!count) return ReadOne(entry, bytes, place, numbers);
    if (type && (type->form == Form::kString || type->form == Form::kCharacter ||
                 (type->form == Form::kRaw && type->size == 1))) {
      const std::string_view all = Part(bytes, 0, Product(*count, type->size));
      const std::string_view head = all.substr(0, 2 * kMaxValueBytes * type->size);
      AddText(type->form == Form::kRaw ? HexOf(head) : TextOf(head, type->size), place);
      return all.size() + terminator;
    }
    size_t size = 0;
    for (size_t i = 0; i < *count; ++i) {
      if (type && i == kMaxElements) {
        details_.is_whole = false;
        return Part(bytes, 0, Product(*count, type->size)).size() + terminator;
      }
      const Place element{place.name + "[" + std::to_string(i) + "]", place.flags, place.depth};
      size += ReadOne(entry, Part(bytes, size), element, numbers);
    }
    return size + terminator;
  }

  static uint64_t NumberAt(const Numbers& numbers, size_t index) {
    if (index >= numbers.size()) throw Unreadable();
    return numbers[index];
  }

  size_t LengthInPayload(size_t index) const {
    if (index >= payloads_.size() || payloads_[index].size > sizeof(uint64_t)) throw Unreadable();
    return WholeNumberOf(Part(BytesOf(payloads_[index]), 0, payloads_[index].size));
  }

  // It looks at no byte beyond the zero, since the payload's size may not be known.
  static size_t CountUntilZero(std::string_view bytes, size_t element_bytes) {
    if (element_bytes == 0) throw Unreadable();
    size_t count = 0;
    while (Part(bytes, count * element_bytes, element_bytes).find_first_not_of('\0') !=
           std::string_view::npos) {
      ++count;
    }
    return count;
  }

  size_t ReadOne(const Entry& entry, std::string_view bytes, const Place& place,
                 const Numbers& numbers) {
    Step(place.depth);
    if (const std::optional<ValueType> type = PredefinedType(entry.type)) {
      const std::string_view value = Part(bytes, 0, type->size);
      if (type->form == Form::kRegisteredString) {
        AddText(NvtxRecorder::Names().Find(WholeNumberOf(value)), place);
      } else if (type->form == Form::kRaw) {
        AddText("0x" + HexOf(std::string(value.rbegin(), value.rend())), place);
      } else {
        Add(NumberOf(*type, value), place);
      }
      return type->size;
    }
    const NvtxSchema& schema = SchemaOf(entry.type);
    if (schema.is_enumeration) {
      const uint64_t value = WholeNumberOf(Part(bytes, 0, schema.size));
      const std::string name = EnumeratorOf(schema, value);
      name.empty() ? Add({.bits = value}, place) : AddText(name, place);
      return schema.size;
    }
    if (!IsUnion(schema)) return ReadStruct(schema, bytes, place);
    // NVTX does not say how wide a selector inside the union is.
    if (schema.type != NVTX_PAYLOAD_SCHEMA_TYPE_UNION || entry.detail >= numbers.size() ||
        numbers[entry.detail] >= schema.entries.size()) {
      details_.is_whole = false;
    } else {
      const Entry& member = schema.entries[numbers[entry.detail]];
      ReadEntry(member, Part(bytes, member.offset), Inside(place, schema, member), {});
    }
    return LayoutOf(entry.type, place.depth).size;
  }

  void AddText(std::string_view text, const Place& place) {
    if (text.size() > kMaxValueBytes) details_.is_whole = false;
    text = text.substr(0, kMaxValueBytes);
    if ((place.flags & NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE) != 0) {
      details_.message = text;
    } else {
      Add({.type = ArgumentType::kText, .text = text}, place);
    }
  }

  void Add(Argument argument, const Place& place) {
    if ((place.flags & NVTX_PAYLOAD_ENTRY_FLAG_HIDE) != 0) return;
    if (++arguments_ > kMaxArguments || details_.arguments.size() > kMaxPackedBytes) {
      throw Unreadable();
    }
    argument.name = place.name;
    // Under the names of the attributes, which they then replace.
    if (argument.type == ArgumentType::kCategory) argument.name = kCategoryName;
    if (argument.type == ArgumentType::kColor) argument.name = kColorName;
    AppendPacked(argument, details_.arguments);
  }

  const uint32_t domain_;
  const std::span<const nvtxPayloadData_t> payloads_;
  NvtxDetails& details_;
  std::string_view base_;  // The payload in hand.
  size_t steps_ = 0;
  size_t arguments_ = 0;
};

std::optional<ValueType> PlainPayloadType(int32_t type) {
  switch (type) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
      return {{Form::kUnsigned, 8}};
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
      return {{Form::kUnsigned, 4}};
    case NVTX_PAYLOAD_TYPE_INT64:
      return {{Form::kSigned, 8}};
    case NVTX_PAYLOAD_TYPE_INT32:
      return {{Form::kSigned, 4}};
    case NVTX_PAYLOAD_TYPE_DOUBLE:
      return {{Form::kReal, 8}};
    case NVTX_PAYLOAD_TYPE_FLOAT:
      return {{Form::kReal, 4}};
    default:
      return std::nullopt;
  }
}

}  // namespace

NvtxDetails DetailsOf(uint32_t domain, const nvtxEventAttributes_t& attributes) {
  NvtxDetails details;
  if (attributes.payloadType == NVTX_PAYLOAD_TYPE_EXT) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): NVTX passes the address so.
    const auto* payloads = reinterpret_cast<const nvtxPayloadData_t*>(attributes.payload.ullValue);
    details = DetailsOf(domain, payloads, std::max(attributes.reserved0, 0));
  } else if (const std::optional<ValueType> type = PlainPayloadType(attributes.payloadType)) {
    Argument payload =
        NumberOf(*type, {reinterpret_cast<const char*>(&attributes.payload), type->size});
    payload.name = slice::kPayload;
    AppendPacked(payload, details.arguments);
  } else if (attributes.payloadType != NVTX_PAYLOAD_UNKNOWN) {
    details.is_whole = false;
  }
  std::string all;
  if (attributes.category != 0) {
    AppendPacked({kCategoryName, ArgumentType::kCategory, attributes.category}, all);
  }
  if (attributes.colorType == NVTX_COLOR_ARGB) {
    AppendPacked({kColorName, ArgumentType::kColor, attributes.color}, all);
  }
  MergePacked(details.arguments, all);
  details.arguments = std::move(all);
  return details;
}

NvtxDetails DetailsOf(uint32_t domain, const nvtxPayloadData_t* payloads, size_t count) {
  NvtxDetails details;
  if (payloads != nullptr) Reader(domain, {payloads, count}, details).ReadAll();
  return details;
}

}  // namespace klt::agent
