#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace klt::agent {

// The correlation ids of the calls that began inside capture windows. CUPTI numbers calls as they
// begin, so each window has one span of them. GPU times could not tell: work runs after its call.
class CorrelationSpans {
 public:
  void BeginWindow() { is_new_window_ = true; }
  void Add(uint64_t id) {
    if (is_new_window_) {
      if (spans_.size() == kMaxSpans) Forget();
      spans_.push_back({id, id});
    }
    is_new_window_ = false;
    is_open_ = true;
    spans_.back() = {std::min(spans_.back().first, id), std::max(spans_.back().last, id)};
  }
  void EndWindow() { is_open_ = false; }

  bool Contains(uint64_t id) const {
    if (id == 0) return true;  // No call submitted it, so there is no telling.
    const auto span = std::partition_point(spans_.begin(), spans_.end(),
                                           [id](const Span& each) { return each.last < id; });
    // Calls that are not watched submit work too, such as a module's loading.
    return span == spans_.end() ? is_open_ : span->first <= id;
  }

 private:
  static constexpr size_t kMaxSpans = size_t{1} << 16;

  struct Span {
    uint64_t first;
    uint64_t last;
  };

  // Merges the older half, whose records came long ago, and in doubt keeps rather than drops.
  void Forget() {
    spans_[kMaxSpans / 2].first = spans_.front().first;
    spans_.erase(spans_.begin(), spans_.begin() + kMaxSpans / 2);
  }

  std::vector<Span> spans_;
  bool is_new_window_ = true;
  bool is_open_ = false;
};

}  // namespace klt::agent
