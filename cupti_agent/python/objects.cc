#include "cupti_agent/python/objects.h"

#include <algorithm>
#include <cstdlib>

namespace klt::agent {
namespace {

constexpr size_t kMostCharacters = 4096;
constexpr size_t kMostBytes = size_t{4} << 20;
constexpr size_t kMostItems = 16384;

constexpr size_t kTextState = 32;
constexpr size_t kIntegerDigits = 24;
constexpr size_t kListItems = 24;
constexpr size_t kTypeFlags = 168;
constexpr size_t kTypeDictionaryOffset = 288;
constexpr size_t kManagedDictionaryBefore = 24;
constexpr size_t kDictionaryKeys = 32;
constexpr size_t kDictionaryValues = 40;

constexpr uint64_t kHasManagedDictionary = 1U << 4;
constexpr uint64_t kIsList = 1U << 25;
constexpr uint64_t kIsDictionary = 1U << 29;

size_t CharacterBytes(uint8_t state) { return state >> 2 & 7; }

void AppendUtf8(uint32_t character, std::string& text) {
  const bool is_escaped_byte = character >= 0xDC80 && character <= 0xDCFF;
  if (character < 0x80 || is_escaped_byte) {
    text += static_cast<char>(character);
    return;
  }
  const int following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xFF80U >> following | character >> (6 * following));
  for (int left = following - 1; left >= 0; --left) {
    text += static_cast<char>(0x80 | (character >> (6 * left) & 0x3F));
  }
}

// The entries of a dictionary follow its hash table. Each ends in a key and a value.
struct Entries {
  Address start;
  size_t count;
  size_t bytes_each;
};

Entries EntriesOf(Memory& memory, const PythonLayout& layout, Address keys) {
  if (layout.minor_version == 10) {
    const auto slots = memory.At<size_t>(keys + 8);
    const size_t slot_bytes = slots <= 0xFF ? 1 : slots <= 0xFFFF ? 2 : 4;
    return {keys + 40 + slots * slot_bytes, memory.At<size_t>(keys + 32), 24};
  }
  const size_t table_bytes = size_t{1} << (memory.At<uint8_t>(keys + 9) & 31);
  const bool keeps_hashes = memory.At<uint8_t>(keys + 10) == 0;
  return {keys + 32 + table_bytes, memory.At<size_t>(keys + 24), keeps_hashes ? 24U : 16U};
}

}  // namespace

std::string_view ReadCharacters(Memory& memory, const PythonLayout& layout, Address text) {
  const auto state = memory.At<uint8_t>(text + kTextState);
  const bool is_inline = (state & 0x20) != 0;
  const bool is_ascii = (state & 0x40) != 0;
  const Address characters = !is_inline ? memory.At(text + layout.text.other)
                                        : text + (is_ascii ? layout.text.ascii : layout.text.other);
  const size_t count = std::min(memory.At(text + PythonLayout::kObjectSize), kMostCharacters);
  return memory.Bytes(characters, count * CharacterBytes(state));
}

std::string ReadText(Memory& memory, const PythonLayout& layout, Address text) {
  const size_t width = CharacterBytes(memory.At<uint8_t>(text + kTextState));
  if (width != 1 && width != 2 && width != 4) {
    memory.Fail();
    return "";
  }
  std::string result;
  for (std::string_view rest = ReadCharacters(memory, layout, text); rest.size() >= width;
       rest.remove_prefix(width)) {
    uint32_t character = 0;
    std::memcpy(&character, rest.data(), width);
    AppendUtf8(character, result);
  }
  return result;
}

std::string_view ReadBytes(Memory& memory, Address bytes) {
  return memory.Bytes(bytes + PythonLayout::kBytesContent,
                      std::min(memory.At(bytes + PythonLayout::kObjectSize), kMostBytes));
}

// Digits have 30 bits. Their count bears the sign until 3.11, and shares a word with it since.
std::optional<int64_t> ReadInteger(Memory& memory, const PythonLayout& layout, Address integer) {
  const auto size = memory.At<int64_t>(integer + PythonLayout::kObjectSize);
  const bool is_tagged = layout.minor_version >= 12;
  const int64_t digits = is_tagged ? size >> 3 : std::abs(size);
  if (digits > 2) return std::nullopt;
  int64_t value = 0;
  for (int64_t i = digits; i-- > 0;) {
    value = value << 30 | memory.At<uint32_t>(integer + kIntegerDigits + i * sizeof(uint32_t));
  }
  return (is_tagged ? (size & 3) == 2 : size < 0) ? -value : value;
}

std::vector<Address> ReadElements(Memory& memory, const PythonLayout& layout, Address sequence) {
  const Address type = memory.At(sequence + PythonLayout::kObjectType);
  const Address first = (memory.At(type + kTypeFlags) & kIsList) != 0
                            ? memory.At(sequence + kListItems)
                            : sequence + layout.tuple_items();
  std::vector<Address> elements(
      std::min(memory.At(sequence + PythonLayout::kObjectSize), kMostItems));
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = memory.At(first + i * sizeof(Address));
  return elements;
}

std::string ReadTypeName(Memory& memory, Address type) {
  std::string name;
  for (Address next = memory.At(type + PythonLayout::kTypeName); name.size() < kMostCharacters;) {
    const char letter = memory.At<char>(next++);
    if (letter == '\0') break;
    name += letter;
  }
  return name;
}

Address DictionaryOf(Memory& memory, const PythonLayout& layout, Address object, Address type) {
  if (layout.minor_version > 10 && (memory.At(type + kTypeFlags) & kHasManagedDictionary) != 0) {
    // In 3.12 an odd address stands for attributes that nobody has yet asked a dictionary of.
    const Address dictionary = memory.At(object - kManagedDictionaryBefore);
    return dictionary % 2 == 0 ? dictionary : 0;
  }
  const auto offset = memory.At<int64_t>(type + kTypeDictionaryOffset);
  return offset > 0 ? memory.At(object + offset) : 0;
}

std::vector<std::pair<Address, Address>> ReadItems(Memory& memory, const PythonLayout& layout,
                                                   Address dictionary) {
  const Address type = memory.At(dictionary + PythonLayout::kObjectType);
  if ((memory.At(type + kTypeFlags) & kIsDictionary) == 0) return {};
  const Entries entries = EntriesOf(memory, layout, memory.At(dictionary + kDictionaryKeys));
  // The instances of a class may share their keys, and keep only their values.
  const Address own_values = memory.At(dictionary + kDictionaryValues);
  std::vector<std::pair<Address, Address>> items;
  for (size_t i = 0; i < std::min(entries.count, kMostItems) && !memory.has_failed(); ++i) {
    const Address end = entries.start + (i + 1) * entries.bytes_each;
    const Address key = memory.At(end - 2 * sizeof(Address));
    const Address value =
        memory.At(own_values != 0 ? own_values + layout.split_values + i * sizeof(Address)
                                  : end - sizeof(Address));
    if (key != 0 && value != 0) items.emplace_back(key, value);
  }
  return items;
}

}  // namespace klt::agent
