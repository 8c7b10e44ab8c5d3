// Where each release of CPython keeps what the agent reads, in bytes from the start of a struct.
// They are those of 64-bit builds with the GIL. A release that lacks a field has 0 for it.
#pragma once

#include <array>
#include <cstddef>

namespace klt::agent {

struct PythonLayout {
  int minor_version;
  struct {
    size_t main_interpreter;
    size_t finalizing;
    size_t gil;  // The struct itself.
  } runtime;
  struct {
    size_t threads;
    size_t collecting;
    size_t gil;  // A pointer.
  } interpreter;
  struct {
    size_t pthread;
    size_t c_frame;  // If there is one, `frame` is a field of that.
    size_t frame;
  } thread;
  struct {
    size_t previous;
    size_t code;
    size_t instruction;  // An index in 3.10, and a pointer since.
    size_t owner;
    size_t locals;
  } frame;
  struct {
    size_t argument_count;
    size_t first_line;
    size_t version;
    size_t file;
    size_t name;
    size_t line_table;
    size_t first_traceable;
    size_t size;  // Of the struct, which the bytecode follows since 3.11.
  } code;
  struct {
    size_t ascii;
    size_t other;
  } text;
  size_t split_values;  // Within a dictionary's array of values.

  // The tuple of the names of a code object's variables, and the items of a tuple.
  constexpr size_t code_variable_names() const {
    return code.file - (minor_version == 10 ? 32 : 16);
  }
  constexpr size_t tuple_items() const { return minor_version < 14 ? 24 : 32; }

  // The same in every release.
  static constexpr size_t kObjectType = 8;
  static constexpr size_t kObjectSize = 16;
  static constexpr size_t kBytesContent = 32;
  static constexpr size_t kFloatValue = 16;
  static constexpr size_t kTypeName = 24;
  static constexpr size_t kTypeBasicSize = 32;
  static constexpr size_t kThreadNext = 8;
  static constexpr size_t kThreadInterpreter = 16;
  static constexpr size_t kGilHolder = 8;
  static constexpr size_t kGilSize = 208;
};

inline constexpr std::array<PythonLayout, 5> kPythonLayouts = {{
    {.minor_version = 10,
     .runtime = {40, 16, 352},
     .interpreter = {8, 816, 0},
     .thread = {176, 0, 24},
     .frame = {24, 32, 96, 0, 352},
     .code = {16, 40, 0, 104, 112, 120, 0, 176},
     .text = {48, 72},
     .split_values = 0},
    {.minor_version = 11,
     .runtime = {48, 24, 360},
     .interpreter = {16, 848, 0},
     .thread = {152, 56, 8},
     .frame = {48, 32, 56, 69, 72},
     .code = {56, 72, 0, 112, 120, 136, 168, 184},
     .text = {48, 72},
     .split_values = 0},
    {.minor_version = 12,
     .runtime = {48, 24, 0},
     .interpreter = {72, 312, 384},
     .thread = {136, 56, 0},
     .frame = {8, 0, 56, 70, 72},
     .code = {52, 68, 92, 112, 120, 136, 176, 192},
     .text = {40, 56},
     .split_values = 0},
    {.minor_version = 13,
     .runtime = {640, 608, 0},
     .interpreter = {7344, 7600, 16},
     .thread = {152, 0, 72},
     .frame = {8, 0, 56, 70, 72},
     .code = {52, 68, 92, 112, 120, 136, 184, 200},
     .text = {40, 56},
     .split_values = 8},
    {.minor_version = 14,
     .runtime = {816, 784, 0},
     .interpreter = {7344, 7600, 16},
     .thread = {152, 0, 72},
     .frame = {8, 0, 56, 74, 80},
     .code = {52, 68, 92, 112, 120, 136, 192, 208},
     .text = {40, 56},
     .split_values = 8},
}};

}  // namespace klt::agent
