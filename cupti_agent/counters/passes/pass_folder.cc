#include "cupti_agent/counters/passes/pass_folder.h"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "common/base/text.h"
#include "common/options/launch_choice.h"
#include "common/run/ranks.h"

namespace klt::agent {
namespace {

namespace fs = std::filesystem;

// Only the agent that wrote a file reads it, so these may change at will.
enum Field : uint8_t {
  kSignature = 1,
  kOrder,
  kDevice,
  kTaken,
  kMetricName,
  kMetricUnit,
  kValue,
  kCounterData,
};

[[noreturn]] void CannotKeep(const std::string& path, const std::string& reason) {
  throw Failure(notice::kCountersFailed, "cannot keep the passes in " + path + ": " + reason +
                                             ". Free some space, or give -o another folder.");
}

// Returns false if it exists.
bool MakeFolder(const std::string& path) {
  std::error_code error;
  const bool is_new = fs::create_directory(path, error);
  if (error) CannotKeep(path, error.message());
  return is_new;
}

// Arguments are left out: launchers put ports and pipe numbers there.
std::string NameOfThisProcess() {
  std::error_code ignored;
  const std::string program = fs::read_symlink("/proc/self/exe", ignored);
  return Hex(LaunchKey::Hash(program + "\n" + std::to_string(RankIn(Environment()).value_or(0)) +
                             "\n" + Variable("CUDA_VISIBLE_DEVICES")));
}

PassFolder::Entry Parse(const std::string& bytes) {
  PassFolder::Entry entry;
  CountersEvent& counters = entry.counters;
  for (protozero::pbf_reader message(bytes); message.next();) {
    switch (message.tag()) {
      case kSignature:
        entry.signature = message.get_uint64();
        break;
      case kOrder:
        entry.order = message.get_uint64();
        break;
      case kDevice:
        counters.device = message.get_uint32();
        break;
      case kTaken:
        entry.progress.taken.push_back(message.get_bool());
        break;
      case kMetricName:
        counters.metrics.push_back({.name = message.get_string()});
        break;
      case kMetricUnit:
        counters.metrics.at(counters.metrics.size() - 1).unit = message.get_string();
        break;
      case kValue:
        counters.values.push_back(message.get_double());
        break;
      default:
        const protozero::data_view data = message.get_view();
        entry.progress.counter_data =
            std::make_shared<std::vector<uint8_t>>(data.data(), data.data() + data.size());
    }
  }
  counters.passes = entry.progress.passes_taken();
  counters.missing_passes = entry.progress.taken.size() - counters.passes;
  return entry;
}

}  // namespace

bool PassFolder::Exists() { return !Variable(kPassFolderVariable).empty(); }
bool PassFolder::IsLastRun() { return Variable(kPassRunVariable) == "last"; }

PassFolder::PassFolder() : root_(Variable(kPassFolderVariable)) {
  // Processes that look alike are told apart by the order in which they come here.
  const std::string name = root_ + "/" + NameOfThisProcess() + "-";
  int twin = 0;
  while (!MakeFolder(name + std::to_string(twin) + "-in-" + Variable(kPassRunVariable))) ++twin;
  path_ = name + std::to_string(twin);
  MakeFolder(path_);
}

std::optional<PassFolder::Entry> PassFolder::Load(uint64_t unit) const {
  const std::string path = path_ + "/" + Hex(unit);
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) return std::nullopt;
  std::string bytes(size, '\0');
  std::ifstream file(path, std::ios::binary);
  try {
    if (file.read(bytes.data(), static_cast<std::streamsize>(size))) return Parse(bytes);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the same as a short file.
  }
  CannotKeep(path, "it cannot be read again");
}

void PassFolder::Store(uint64_t unit, const Entry& entry) const {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  message.add_uint64(kSignature, entry.signature);
  message.add_uint64(kOrder, entry.order);
  message.add_uint32(kDevice, entry.counters.device);
  for (const bool is_taken : entry.progress.taken) message.add_bool(kTaken, is_taken);
  for (const MetricInfo& metric : entry.counters.metrics) {
    message.add_string(kMetricName, metric.name);
    message.add_string(kMetricUnit, metric.unit);
  }
  for (const double value : entry.counters.values) message.add_double(kValue, value);
  if (!entry.progress.is_complete() && entry.progress.counter_data != nullptr) {
    const std::vector<uint8_t>& data = *entry.progress.counter_data;
    message.add_bytes(kCounterData, reinterpret_cast<const char*>(data.data()), data.size());
  }
  // Under another name first, so that a full disk leaves the earlier passes.
  const std::string draft = path_ + ".draft";
  std::ofstream file(draft, std::ios::binary);
  file << bytes;
  file.close();
  std::error_code error(errno, std::generic_category());
  if (file) fs::rename(draft, path_ + "/" + Hex(unit), error);
  if (!file || error) CannotKeep(root_, error.message());
}

void PassFolder::AskForPasses(uint32_t passes) const {
  MakeFolder(root_ + "/" + std::to_string(passes) + ".passes");
}

size_t PassFolder::CountEntries() const {
  std::error_code ignored;
  return std::distance(fs::directory_iterator(path_, ignored), fs::directory_iterator());
}

}  // namespace klt::agent
