#include "viewer_cli/analysis/sampling/rate_fit.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace klt::viewer::sampling {
namespace {

// A sample with more kinds says little of any, and costs their square.
constexpr size_t kMostKindsInSample = 32;
constexpr size_t kMostSweeps = 500;
constexpr double kSettled = 1e-7;  // Of a rate. Samples are floats, which hold no more.
constexpr size_t kMostSteps = 200'000'000;
// Inverting costs the cube.
constexpr size_t kMostKindsWeighed = 512;

struct Term {
  uint32_t kind;
  double ns;
};

using Matrix = std::vector<std::vector<double>>;

// Gauss-Jordan in place. A positive definite matrix needs no pivoting.
void Invert(Matrix& matrix) {
  for (size_t k = 0; k < matrix.size(); ++k) {
    const double pivot = std::exchange(matrix[k][k], 1);
    for (double& value : matrix[k]) value /= pivot;
    for (size_t i = 0; i < matrix.size(); ++i) {
      if (i == k || matrix[i][k] == 0) continue;
      const double factor = std::exchange(matrix[i][k], 0);
      for (size_t j = 0; j < matrix.size(); ++j) matrix[i][j] -= factor * matrix[k][j];
    }
  }
}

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
    const size_t steps = std::max<size_t>((2 * products_.size() + rows.size()) * width, 1);
    std::vector<double> rest(width);
    bool has_moved = true;
    for (size_t sweeps = std::min(kMostSweeps, kMostSteps / steps); sweeps > 0 && has_moved;
         --sweeps) {
      has_moved = false;
      for (size_t kind = 0; kind < rows.size(); ++kind) {
        if (diagonal_[kind] == 0) continue;
        std::copy_n(&sums_[kind * width], width, rest.begin());
        for (const Term& other : rows[kind]) {
          for (size_t i = 0; i < width; ++i) rest[i] -= other.ns * rates[other.kind * width + i];
        }
        for (size_t i = 0; i < width; ++i) {
          const double rate = std::max(rest[i] / diagonal_[kind], 0.0);
          has_moved |=
              std::abs(rate - std::exchange(rates[kind * width + i], rate)) > kSettled * rate;
        }
      }
    }
    return rates;
  }

  // The reciprocals of the inverse's diagonal, among the kinds that take the most time.
  std::vector<double> Evidence() const {
    std::vector<uint32_t> kinds(diagonal_.size());
    std::iota(kinds.begin(), kinds.end(), 0);
    std::erase_if(kinds, [&](uint32_t kind) { return diagonal_[kind] == 0; });
    std::stable_sort(kinds.begin(), kinds.end(),
                     [&](uint32_t a, uint32_t b) { return diagonal_[a] > diagonal_[b]; });
    kinds.resize(std::min(kinds.size(), kMostKindsWeighed));
    Matrix matrix(kinds.size(), std::vector<double>(kinds.size()));
    for (size_t i = 0; i < kinds.size(); ++i) {
      matrix[i][i] = diagonal_[kinds[i]] * (1 + 1e-6);  // Never singular.
      for (size_t j = 0; j < i; ++j) {
        const auto product = products_.find(std::minmax(kinds[i], kinds[j]));
        if (product != products_.end()) matrix[i][j] = matrix[j][i] = product->second;
      }
    }
    Invert(matrix);
    std::vector<double> evidence(diagonal_.size());
    for (size_t i = 0; i < kinds.size(); ++i) evidence[kinds[i]] = 1 / matrix[i][i];
    return evidence;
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

RateFit FitRates(const Pieces& pieces, const Amounts& amounts) {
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
  return {equations.Solve(), equations.Evidence()};
}

}  // namespace klt::viewer::sampling
