#include "cupti_agent/tracing/nvtx_values.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "common/base/text.h"

namespace klt::agent {
namespace {

using Form = ValueType::Form;

template <typename Value>
Value Load(std::string_view bytes) {
  Value value{};
  std::memcpy(&value, bytes.data(), std::min(sizeof value, bytes.size()));
  return value;
}

double FromHalf(uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 0x1F);
  const auto fraction = static_cast<double>(bits & 0x3FF);
  double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 0x1F) size = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -size : size;
}

double RealOf(ValueType type, std::string_view bytes) {
  if (type.form == Form::kHalf) return FromHalf(Load<uint16_t>(bytes));
  if (type.form == Form::kBrainFloat)
    return std::bit_cast<float>(uint32_t{Load<uint16_t>(bytes)} << 16);
  if (type.size == sizeof(float)) return Load<float>(bytes);
  if (type.size == sizeof(double)) return Load<double>(bytes);
  return static_cast<double>(Load<long double>(bytes));
}

}  // namespace

std::optional<ValueType> PredefinedType(uint64_t type) {
#define TYPE(name) NVTX_PAYLOAD_ENTRY_TYPE_##name
  switch (type) {
    case TYPE(UCHAR):
    case TYPE(UINT8):
      return {{Form::kUnsigned, 1}};
    case TYPE(USHORT):
    case TYPE(UINT16):
      return {{Form::kUnsigned, 2}};
    case TYPE(UINT):
    case TYPE(UINT32):
    case TYPE(PID_UINT32):
    case TYPE(TID_UINT32):
      return {{Form::kUnsigned, 4}};
    case TYPE(ULONG):
    case TYPE(ULONGLONG):
    case TYPE(UINT64):
    case TYPE(SIZE):
    case TYPE(SCOPE_ID):
    case TYPE(PID_UINT64):
    case TYPE(TID_UINT64):
      return {{Form::kUnsigned, 8}};
    case TYPE(INT8):
      return {{Form::kSigned, 1}};
    case TYPE(SHORT):
    case TYPE(INT16):
      return {{Form::kSigned, 2}};
    case TYPE(INT):
    case TYPE(INT32):
      return {{Form::kSigned, 4}};
    case TYPE(LONG):
    case TYPE(LONGLONG):
    case TYPE(INT64):
      return {{Form::kSigned, 8}};
    case TYPE(FLOAT):
    case TYPE(FLOAT32):
    case TYPE(TF32):
      return {{Form::kReal, 4}};
    case TYPE(DOUBLE):
    case TYPE(FLOAT64):
      return {{Form::kReal, 8}};
    case TYPE(LONGDOUBLE):
      return {{Form::kReal, sizeof(long double)}};
    case TYPE(FLOAT16):
      return {{Form::kHalf, 2}};
    case TYPE(BF16):
      return {{Form::kBrainFloat, 2}};
    case TYPE(ADDRESS):
      return {{Form::kAddress, 8}};
    case TYPE(CATEGORY):
      return {{Form::kCategory, 4}};
    case TYPE(COLOR_ARGB):
      return {{Form::kColor, 4}};
    case TYPE(NVTX_REGISTERED_STRING_HANDLE):
      return {{Form::kRegisteredString, 8}};
    case TYPE(CHAR):
    case TYPE(CHAR8):
      return {{Form::kCharacter, 1}};
    case TYPE(CHAR16):
      return {{Form::kCharacter, 2}};
    case TYPE(WCHAR):
    case TYPE(CHAR32):
      return {{Form::kCharacter, 4}};
    case TYPE(CSTRING):
    case TYPE(CSTRING_UTF8):
      return {{Form::kString, 1}};
    case TYPE(CSTRING_UTF16):
      return {{Form::kString, 2}};
    case TYPE(CSTRING_UTF32):
      return {{Form::kString, 4}};
    case TYPE(BYTE):
    case NVTX_TYPE_PAYLOAD_SCHEMA_RAW:
      return {{Form::kRaw, 1}};
    case TYPE(INT128):
    case TYPE(UINT128):
    case TYPE(FLOAT128):
      return {{Form::kRaw, 16}};
    default:
      return std::nullopt;
  }
#undef TYPE
}

// CUDA runs only on hosts that put the low byte first.
uint64_t WholeNumberOf(std::string_view bytes) { return Load<uint64_t>(bytes); }

Argument NumberOf(ValueType type, std::string_view bytes) {
  const uint64_t bits = WholeNumberOf(bytes);
  switch (type.form) {
    case Form::kSigned:
    case Form::kCharacter: {
      const size_t unused_bits = 64 - 8 * type.size;
      return {
          .type = ArgumentType::kSigned,
          .bits = static_cast<uint64_t>(static_cast<int64_t>(bits << unused_bits) >> unused_bits)};
    }
    case Form::kReal:
    case Form::kHalf:
    case Form::kBrainFloat:
      return {.type = ArgumentType::kReal, .bits = std::bit_cast<uint64_t>(RealOf(type, bytes))};
    case Form::kAddress:
      return {.type = ArgumentType::kAddress, .bits = bits};
    case Form::kCategory:
      return {.type = ArgumentType::kCategory, .bits = bits};
    case Form::kColor:
      return {.type = ArgumentType::kColor, .bits = bits};
    default:
      return {.bits = bits};
  }
}

std::string TextOf(std::string_view bytes, size_t unit_bytes) {
  if (unit_bytes == 1) return std::string(bytes.substr(0, bytes.find('\0')));
  std::string text;
  const auto unit_at = [&](size_t at) {
    return at + unit_bytes <= bytes.size() ? Load<char32_t>(bytes.substr(at, unit_bytes)) : 0;
  };
  for (size_t at = 0; unit_at(at) != 0; at += unit_bytes) {
    char32_t code_point = unit_at(at);
    if (unit_bytes == 2 && code_point >> 10 == 0x36 && unit_at(at + 2) >> 10 == 0x37) {
      at += 2;  // A surrogate pair.
      code_point = 0x10000 + ((code_point & 0x3FF) << 10 | (unit_at(at) & 0x3FF));
    }
    AppendUtf8(code_point, text);
  }
  return text;
}

std::string HexOf(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {kDigits[byte >> 4], kDigits[byte & 0xF]};
  return text;
}

std::string EnumeratorOf(const NvtxSchema& enumeration, uint64_t value) {
  // A negative enumerator was widened to 64 bits, and the value was not.
  const uint64_t mask = UINT64_MAX >> (64 - 8 * enumeration.size);
  std::string flags;
  uint64_t named_bits = 0;
  for (const auto& [name, bits, is_flag] : enumeration.enumerators) {
    if ((bits & mask) == value) return name;
    if (!is_flag || bits == 0 || (value & bits) != bits) continue;
    flags += (flags.empty() ? "" : "|") + name;
    named_bits |= bits;
  }
  return named_bits == value ? flags : "";
}

}  // namespace klt::agent
