// How fast each kind of work adds to each counter, as the samples of all its launches suggest.
#pragma once

#include <vector>

#include "viewer_cli/analysis/sampling/pieces.h"

namespace klt::viewer::sampling {

// Kind by kind, an amount a nanosecond for each metric: the rates, none negative, that predict the
// samples with the least squared error.
std::vector<double> FitRates(const Pieces& pieces, const Amounts& amounts);

}  // namespace klt::viewer::sampling
