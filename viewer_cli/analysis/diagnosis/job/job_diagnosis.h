// Joins the diagnoses of a job's ranks, and adds what only the whole job can tell.
#pragma once

#include <vector>

#include "viewer_cli/analysis/diagnosis/job/job_rules.h"
#include "viewer_cli/analysis/diagnosis/job/part.h"

namespace klt::viewer::diagnosis {

class JobDiagnosis {
 public:
  // In any order.
  void Add(RankDiagnosis part);
  Diagnosis Finish() &&;

 private:
  std::vector<RankDiagnosis> parts_;
  LastEnds last_ends_;
};

}  // namespace klt::viewer::diagnosis
