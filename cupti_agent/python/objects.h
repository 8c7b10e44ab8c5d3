// Python's strings, bytes and dictionaries, read without the interpreter's help. Whatever the
// memory holds, each function ends, and allocates little.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cupti_agent/python/layout.h"
#include "cupti_agent/python/memory.h"

namespace klt::agent {

// As UTF-8. The bytes of a file's name that were not UTF-8 come back as they were.
std::string ReadText(Memory& memory, const PythonLayout& layout, Address text);
// These two are valid as long as the result of Memory::Bytes. The first is in Python's own coding.
std::string_view ReadCharacters(Memory& memory, const PythonLayout& layout, Address text);
std::string_view ReadBytes(Memory& memory, Address bytes);

// Nothing if it has more than 60 bits.
std::optional<int64_t> ReadInteger(Memory& memory, const PythonLayout& layout, Address integer);
// Of a list or a tuple.
std::vector<Address> ReadElements(Memory& memory, const PythonLayout& layout, Address sequence);

std::string ReadTypeName(Memory& memory, Address type);
// The address of the object's __dict__, or 0 if it has none.
Address DictionaryOf(Memory& memory, const PythonLayout& layout, Address object, Address type);
// The keys and the values, in order.
std::vector<std::pair<Address, Address>> ReadItems(Memory& memory, const PythonLayout& layout,
                                                   Address dictionary);

}  // namespace klt::agent
