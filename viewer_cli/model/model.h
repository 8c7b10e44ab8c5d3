// A trace with the links between its events. Each kind of link is worked out once, when it is first
// asked for, and is shared with every selection of the trace. So all selections of one model must
// keep the same processes. Thread-safe.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "viewer_cli/model/links.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

class PythonLines;
class RangeOwners;
class Steps;

class Model : public Trace {
 public:
  explicit Model(Trace trace = {});
  // Defined once, since they take long to compile.
  Model(const Model& other);
  Model(Model&& other) noexcept;
  Model& operator=(Model&& other) noexcept;
  ~Model();

  const CallLinks& links() const;
  const RangeOwners& owners() const;
  const PythonLines& python() const;
  const Steps& steps() const;

  // Visits every selected call in order, with the selected work that it submitted, timed or not.
  template <typename Visit>
  void ForEachCall(const Visit& visit) const {
    const CallLinks& call_links = links();
    const Packed<uint32_t>& order = work_by_call();
    std::vector<GpuWork> submitted;
    size_t next = 0;
    for (const Call& call : calls) {
      submitted.clear();
      for (; next < order.size(); ++next) {
        const uint32_t id = order[next];
        const uint32_t its_call = call_links.CallOf(id);
        if (its_call > call.id) break;
        if (its_call == call.id && work.Has(id)) submitted.push_back(work[id]);
      }
      visit(call, std::span<const GpuWork>(submitted));
    }
  }

  // Visits each of `launches` that has counters with them, in order.
  void ForEachProfiled(const EventList<GpuWork>& launches,
                       const std::function<void(const GpuWork&, const Counters&)>& visit) const;

 private:
  struct Shared;

  const Packed<uint32_t>& work_by_call() const;

  std::shared_ptr<Shared> shared_;
};

}  // namespace klt::viewer
