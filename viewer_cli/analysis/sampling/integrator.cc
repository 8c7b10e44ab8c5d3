#include "viewer_cli/analysis/sampling/integrator.h"

#include <algorithm>

namespace klt::viewer::sampling {
namespace {

// So much of a shared sample goes by time alone, which decides where the rates predict nothing.
constexpr double kShareByTime = 0.001;

}  // namespace

Integrator::Integrator(const Pieces& pieces, const Amounts& amounts)
    : pieces_(pieces),
      amounts_(amounts),
      fit_(FitRates(pieces, amounts)),
      loads_(amounts.times().size()),
      expected_(loads_.size() * amounts.width()) {
  for (const Piece& piece : pieces.all) {
    for (uint32_t sample = piece.first_sample; sample < piece.end_sample; ++sample) {
      AddTouch({sample, &piece}, loads_[sample], &expected_[sample * amounts.width()]);
    }
  }
}

template <typename Number>
void Integrator::AddTouch(Touch touch, Load& load, Number* expected) const {
  const Interval time = amounts_.times()[touch.sample];
  // Never 0, so that a sample which only margins touch is still handed out.
  const int64_t ns = std::max<int64_t>(OverlapNs(touch.piece->time, time), 1);
  // Saturating, for a file of nonsense.
  load.ns = std::min(load.ns + ns, INT64_MAX / 4);
  load.padded_ns = std::min(load.padded_ns + OverlapNs(touch.piece->padded(), time), INT64_MAX / 4);
  const double* rates = &fit_.rates[touch.piece->kind * amounts_.width()];
  for (size_t i = 0; i < amounts_.width(); ++i) {
    expected[i] += static_cast<Number>(rates[i] * static_cast<double>(ns));
  }
}

void Integrator::AddSample(std::span<const Touch> touches) {
  const uint32_t sample = touches.front().sample;
  const size_t width = amounts_.width();
  Load own;
  own_expected_.assign(width, 0);
  for (const Touch touch : touches) AddTouch(touch, own, own_expected_.data());
  const Load& all = loads_[sample];
  const int64_t doubt_ns = std::min(own.padded_ns, all.padded_ns - own.padded_ns);
  const int64_t sample_ns = amounts_.times()[sample].duration_ns();
  integral_.doubt_ns += std::min(doubt_ns, sample_ns);
  // The SMs were at work for longer than the trace explains: another process's, most likely.
  const double unseen_ns = amounts_.ActiveNs(sample) - static_cast<double>(all.padded_ns);
  if (unseen_ns > 0) {
    integral_.doubt_ns += static_cast<int64_t>(std::min(unseen_ns, static_cast<double>(sample_ns)));
  }
  const double time_share = static_cast<double>(own.ns) / static_cast<double>(all.ns);
  const int64_t idle_ns = std::max<int64_t>(sample_ns - all.ns, 0);
  integral_.idle_ns += time_share * static_cast<double>(idle_ns);
  for (size_t i = 0; i < width; ++i) {
    double amount = amounts_.At(sample, i);
    if (doubt_ns > 0 && amount > 0) {
      const double by_time = kShareByTime * amount;
      amount *=
          (own_expected_[i] + by_time * time_share) / (expected_[sample * width + i] + by_time);
    }
    integral_.amounts[i] += amount;
  }
}

const Integral& Integrator::Over(std::span<const uint32_t> members) {
  integral_.amounts.assign(amounts_.width(), 0);
  integral_.busy_ns = integral_.doubt_ns = 0;
  integral_.idle_ns = 0;
  integral_.is_covered = true;
  touches_.clear();
  int64_t busy_until_ns = INT64_MIN;
  for (const uint32_t member : members) {
    const Piece& piece = pieces_.all[member];
    integral_.is_covered = integral_.is_covered && piece.is_covered;
    integral_.busy_ns += OverlapNs(piece.time, {busy_until_ns, INT64_MAX});
    busy_until_ns = std::max(busy_until_ns, piece.time.end_ns);
    for (uint32_t sample = piece.first_sample; sample < piece.end_sample; ++sample) {
      touches_.push_back({sample, &piece});
    }
  }
  const auto is_earlier = [](Touch a, Touch b) { return a.sample < b.sample; };
  if (!std::is_sorted(touches_.begin(), touches_.end(), is_earlier)) {
    std::stable_sort(touches_.begin(), touches_.end(), is_earlier);
  }
  for (size_t first = 0, end = 1; first < touches_.size(); first = end++) {
    while (end < touches_.size() && touches_[end].sample == touches_[first].sample) ++end;
    AddSample({&touches_[first], end - first});
  }
  return integral_;
}

}  // namespace klt::viewer::sampling
