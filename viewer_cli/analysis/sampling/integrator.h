// Sums samples over some of a GPU's work. docs/sampling.md states the rules.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "viewer_cli/analysis/sampling/rate_fit.h"

namespace klt::viewer::sampling {

struct Integral {
  std::vector<double> amounts{};  // By metric.
  int64_t busy_ns = 0;            // In which any of the pieces ran.
  // Over the samples that it shares: its own time or the others', whichever is less. However those
  // are divided, the amounts are wrong by at most this much time at the peak rate. Work that the
  // trace lacks counts too, where the samples give it away.
  int64_t doubt_ns = 0;
  double idle_ns = 0;  // Its part of the time in those samples in which nothing ran.
  bool is_covered = true;
};

class Integrator {
 public:
  // Both must outlive it.
  Integrator(const Pieces& pieces, const Amounts& amounts);

  // `members` are indices of pieces, in ascending order. Valid until the next call.
  const Integral& Over(std::span<const uint32_t> members);

  // As in RateFit.
  double EvidenceOn(uint32_t kind) const { return fit_.evidence[kind]; }

 private:
  // What some pieces put into one sample.
  struct Load {
    int64_t ns = 0;
    int64_t padded_ns = 0;
  };
  struct Touch {
    uint32_t sample;
    const Piece* piece;
  };

  template <typename Number>
  void AddTouch(Touch touch, Load& load, Number* expected) const;
  void AddSample(std::span<const Touch> touches);

  const Pieces& pieces_;
  const Amounts& amounts_;
  const RateFit fit_;
  std::vector<Load> loads_;      // Of all pieces, by sample.
  std::vector<float> expected_;  // What their rates predict, sample by sample.

  std::vector<Touch> touches_;
  std::vector<double> own_expected_;
  Integral integral_;
};

}  // namespace klt::viewer::sampling
