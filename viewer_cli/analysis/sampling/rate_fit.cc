#include "viewer_cli/analysis/sampling/rate_fit.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>

namespace klt::viewer::sampling {
namespace {

// A sample with more kinds says little of any, and costs their square.
constexpr size_t kMostKindsInSample = 32;
constexpr size_t kMostSweeps = 500;
constexpr size_t kMostSteps = 200'000'000;

struct Term {
  uint32_t kind;
  double ns;
};

// The normal equations.
class Equations {
 public:
  Equations(uint32_t kinds, const Amounts& amounts)
      : amounts_(amounts), diagonal_(kinds), sums_(kinds * amounts.width()) {}

  void Add(size_t sample, const std::vector<Term>& terms) {
    for (size_t i = 0; i < terms.size(); ++i) {
      const auto [kind, ns] = terms[i];
      diagonal_[kind] += ns * ns;
      for (size_t j = 0; j < i; ++j)
        products_[std::minmax(kind, terms[j].kind)] += ns * terms[j].ns;
      for (size_t metric = 0; metric < amounts_.width(); ++metric) {
        const double amount = amounts_.At(sample, metric);
        if (std::isfinite(amount)) sums_[kind * amounts_.width() + metric] += ns * amount;
      }
    }
  }

  // By projected Gauss-Seidel sweeps, from the rates that sharing by time alone would give.
  std::vector<double> Solve() const {
    const size_t width = amounts_.width();
    const std::vector<std::vector<Term>> rows = Rows();
    std::vector<double> rates(sums_.size());
    for (size_t kind = 0; kind < rows.size(); ++kind) {
      double total = diagonal_[kind];
      for (const Term& other : rows[kind]) total += other.ns;
      for (size_t i = kind * width; i < (kind + 1) * width && total > 0; ++i) {
        rates[i] = sums_[i] / total;
      }
    }
    const size_t steps = (2 * products_.size() + rows.size() + 1) * width;
    std::vector<double> rest(width);
    for (size_t sweeps = std::min(kMostSweeps, kMostSteps / steps); sweeps > 0; --sweeps) {
      for (size_t kind = 0; kind < rows.size(); ++kind) {
        if (diagonal_[kind] == 0) continue;
        std::copy_n(&sums_[kind * width], width, rest.begin());
        for (const Term& other : rows[kind]) {
          for (size_t i = 0; i < width; ++i) rest[i] -= other.ns * rates[other.kind * width + i];
        }
        for (size_t i = 0; i < width; ++i) {
          rates[kind * width + i] = std::max(rest[i] / diagonal_[kind], 0.0);
        }
      }
    }
    return rates;
  }

 private:
  // Sorted, so that the sums do not depend on the order of a hash table.
  std::vector<std::vector<Term>> Rows() const {
    std::vector<std::vector<Term>> rows(diagonal_.size());
    for (const auto& [kinds, product] : products_) {
      rows[kinds.first].push_back({kinds.second, product});
      rows[kinds.second].push_back({kinds.first, product});
    }
    for (std::vector<Term>& row : rows) {
      std::sort(row.begin(), row.end(), [](Term a, Term b) { return a.kind < b.kind; });
    }
    return rows;
  }

  const Amounts& amounts_;
  std::vector<double> diagonal_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, double> products_;
  std::vector<double> sums_;
};

// False if they are too many.
bool FindTerms(const std::vector<const Piece*>& active, Interval sample, std::vector<Term>& terms) {
  terms.clear();
  for (const Piece* piece : active) {
    const auto ns = static_cast<double>(OverlapNs(piece->time, sample));
    if (ns == 0) continue;
    const auto same = std::find_if(terms.begin(), terms.end(),
                                   [&](const Term& term) { return term.kind == piece->kind; });
    if (same != terms.end()) {
      same->ns += ns;
    } else if (terms.size() == kMostKindsInSample) {
      return false;
    } else {
      terms.push_back({piece->kind, ns});
    }
  }
  return true;
}

}  // namespace

std::vector<double> FitRates(const Pieces& pieces, const Amounts& amounts) {
  Equations equations(pieces.kinds, amounts);
  std::vector<const Piece*> active;
  std::vector<Term> terms;
  auto next = pieces.all.begin();
  for (size_t sample = 0; sample < amounts.times().size(); ++sample) {
    const Interval time = amounts.times()[sample];
    for (; next != pieces.all.end() && next->time.start_ns < time.end_ns; ++next) {
      active.push_back(&*next);
    }
    std::erase_if(active, [&](const Piece* piece) { return piece->end_sample <= sample; });
    if (FindTerms(active, time, terms)) equations.Add(sample, terms);
  }
  return equations.Solve();
}

}  // namespace klt::viewer::sampling
