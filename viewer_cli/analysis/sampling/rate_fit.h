// How fast each kind of work adds to each counter, as the samples of all its launches suggest.
#pragma once

#include <vector>

#include "viewer_cli/analysis/sampling/pieces.h"

namespace klt::viewer::sampling {

struct RateFit {
  // Kind by kind, an amount a nanosecond for each metric: the rates, none negative, that predict
  // the samples with the least squared error.
  std::vector<double> rates{};
  // By kind: the sum of squares, in ns², of the part of its time in each sample that the other
  // kinds' times do not predict. It is near 0 for one that always shares its samples alike, whose
  // rates are then arbitrary.
  std::vector<double> evidence{};
};

RateFit FitRates(const Pieces& pieces, const Amounts& amounts);

}  // namespace klt::viewer::sampling
