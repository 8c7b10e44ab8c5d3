#include "viewer_cli/commands/summary_file.h"

#include <absl/strings/str_cat.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iterator>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "proto/chunk_frame.h"
#include "proto/version.h"

namespace klt::viewer {
namespace {

constexpr std::string_view kMagic = "Kernelight summary\n";

// The parts of the structs that have no Fields() of their own.
auto FieldsOf(Interval& x) { return std::tie(x.start_ns, x.end_ns); }
auto FieldsOf(Notice& x) { return std::tie(x.code, x.message); }
auto FieldsOf(LaunchShape& x) {
  return std::tie(x.grid, x.block, x.cluster, x.registers_per_thread, x.static_shared_bytes,
                  x.dynamic_shared_bytes, x.local_bytes_per_thread, x.shared_config_bytes);
}
auto FieldsOf(Process& x) {
  EventCounts& n = x.counts;
  return std::tie(x.recording_id, x.unix_life, x.info.host, x.info.producer, x.info.pid,
                  x.info.environment, x.info.options, x.info.has_windows, x.rank, x.windows,
                  x.complete, x.is_paused, x.lost_chunks, x.notices, x.losses, n.kernels,
                  n.transfers, n.calls, n.ranges, n.counters, n.allocations, n.slices, n.untimed);
}
auto FieldsOf(Column& x) {
  return std::tie(x.title, x.csv, x.key, x.kind, x.drop_order, x.csv_decimals, x.is_shown_empty);
}
auto FieldsOf(Table& x) { return std::tie(x.columns, x.rows, x.notes); }
auto FieldsOf(diagnosis::SourceLine& x) { return std::tie(x.file, x.line, x.text); }
auto FieldsOf(diagnosis::Moment& x) { return std::tie(x.process, x.time); }
auto FieldsOf(diagnosis::Finding& x) {
  return std::tie(x.rule, x.title, x.kernel, x.kernel_index, x.shape, x.saved_ns,
                  x.estimated_speedup, x.program_speedup, x.working_speedup, x.evidence, x.advice,
                  x.source, x.model, x.is_from_shape_alone, x.is_predicted, x.related, x.hidden_by,
                  x.saved_alone_ns, x.ranks, x.moment, x.instruction);
}
auto FieldsOf(diagnosis::SoundKernel& x) {
  return std::tie(x.kernel, x.kernel_index, x.shape, x.total_ns, x.limit, x.text);
}
auto FieldsOf(diagnosis::GpuBreakdown& x) {
  return std::tie(x.name, x.pid, x.device, x.rank, x.breakdown);
}
auto FieldsOf(diagnosis::Diagnosis& x) {
  return std::tie(x.gpus, x.breakdown, x.steps, x.findings, x.sound_kernels, x.notes);
}
template <typename Struct>
auto FieldsOf(Struct& x) -> decltype(x.Fields()) {
  return x.Fields();
}

// One walk through a value both writes and reads it, so the two cannot come apart.
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string_view bytes) : next_(bytes.data()), end_(next_ + bytes.size()) {}

  const std::string& written() const { return written_; }
  std::string_view rest() const { return {next_, end_}; }

  template <typename Value>
  void operator()(Value& value) {
    if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
      const uint64_t bits = Word(protozero::encode_zigzag64(static_cast<int64_t>(value)));
      value = static_cast<Value>(protozero::decode_zigzag64(bits));
    } else {
      std::apply([this](auto&... fields) { ((*this)(fields), ...); }, FieldsOf(value));
    }
  }
  void operator()(std::monostate& /*nothing*/) {}
  void operator()(double& value) {
    value = std::bit_cast<double>(Word(std::bit_cast<uint64_t>(value)));
  }
  void operator()(Dim3& sides) {
    for (uint32_t& side : sides) (*this)(side);
  }
  void operator()(diagnosis::Breakdown& breakdown) {
    for (const diagnosis::PartInfo& info : diagnosis::kParts) (*this)(breakdown[info.part]);
  }
  void operator()(std::string& text) {
    const size_t size = Size(text.size());
    if (!reads()) return static_cast<void>(written_ += text);
    text.assign(std::exchange(next_, next_ + size), size);
  }
  void operator()(Cell& cell) {
    const std::array<Cell, 5> kinds = {Cell(), int64_t{0}, 0.0, std::string(), TextList()};
    const uint64_t kind = Word(cell.index());
    if (reads()) cell = kinds[kind % kinds.size()];
    std::visit([this](auto& value) { (*this)(value); }, cell);
  }
  template <typename Value>
  void operator()(std::optional<Value>& value) {
    if (Word(value.has_value()) != 0) (*this)(reads() ? value.emplace() : *value);
  }
  template <typename Value>
  void operator()(std::vector<Value>& values) {
    values.resize(Size(values.size()));
    for (Value& value : values) (*this)(value);
  }
  template <typename Value>
  void operator()(std::map<std::string, Value>& values) {
    auto next = values.begin();
    for (size_t left = Size(values.size()); left > 0; --left) {
      std::string key = reads() ? "" : next++->first;
      (*this)(key);
      (*this)(values[key]);
    }
  }
  template <typename Value>
  void operator()(Packed<Value>& values) {
    const size_t size = Size(values.size());
    for (size_t i = 0; i < size; ++i) {
      Value value = reads() ? Value{} : values[i];
      (*this)(value);
      if (reads()) values.push_back(value);
    }
    values.Close();
  }

 private:
  bool reads() const { return next_ != nullptr; }

  uint64_t Word(uint64_t value) {
    if (reads()) return protozero::decode_varint(&next_, end_);
    protozero::add_varint_to_buffer(&written_, value);
    return value;
  }

  // Every element takes a byte at least.
  size_t Size(size_t size) {
    size = Word(size);
    if (reads() && size > rest().size()) throw protozero::end_of_buffer_exception();
    return size;
  }

  std::string written_;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
};

struct Envelope {
  std::string magic{};
  std::string producer{};
  uint32_t checksum = 0;
  std::string body{};

  auto Fields() { return std::tie(magic, producer, checksum, body); }
};

}  // namespace

std::string EncodeSummary(RankAnswers& answers) {
  Archive body;
  body(answers);
  Envelope envelope{std::string(kMagic), std::string(kProducer), Crc32(body.written()),
                    body.written()};
  Archive file;
  file(envelope);
  return file.written();
}

absl::Status ReadSummaries(const std::string& path, const std::function<void(RankAnswers)>& take) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) {
    return absl::NotFoundError(
        absl::StrCat("cannot read ", path, ": ", std::strerror(errno), ". Check the name."));
  }
  const std::string bytes(std::istreambuf_iterator<char>(stream), {});
  absl::Status damage =
      absl::DataLossError(path + " is cut or damaged. Run `kernelight summarize` again.");
  try {
    Archive file(bytes);
    do {
      Envelope envelope;
      file(envelope);
      if (envelope.magic != kMagic || envelope.checksum != Crc32(envelope.body)) return damage;
      if (envelope.producer != kProducer) {
        return absl::FailedPreconditionError(absl::StrCat(
            path, " was written by ", envelope.producer, ". Summarize with this release."));
      }
      RankAnswers answers;
      Archive body(envelope.body);
      body(answers);
      take(std::move(answers));
    } while (!file.rest().empty());
  } catch (const protozero::exception&) {
    return damage;
  }
  return absl::OkStatus();
}

}  // namespace klt::viewer
