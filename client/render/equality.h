#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "client/render/comparison.h"
#include "common/study/surplus.h"

namespace ablate {

enum class Amount { kTokens, kFlops, kParameters };

// What a comparison has held equal between each cell and its reference, and what it has not. A
// table without a reference is measured against the first row of each grid point.
class Equality {
 public:
  // It must outlive this.
  explicit Equality(const Comparison& comparison);

  // Such as "+3.2%", for one of the comparison's findings. Empty where the amount is not known, or
  // differs by no more than whole steps and whole widths must.
  std::string Excess(const Finding& finding, Amount amount) const;

  // A line on what was held equal, and lines on what was not. `has_columns` says that the table has
  // the excesses in its rows.
  std::vector<std::string> Notes(bool has_columns) const;

 private:
  struct Pair {
    std::array<std::optional<Surplus>, 3> amounts;  // By Amount.
    bool same_data = true;
    bool same_rate = true;
  };

  static Pair Measure(const Cell& cell, const CellFacts& own, const CellFacts& other);
  std::string Summary() const;
  std::string AmountNote(Amount amount) const;

  const Comparison& comparison_;
  std::string yardstick_;                   // Such as "the baseline".
  std::vector<std::optional<Pair>> pairs_;  // For each finding.
};

// The cell's parameter count against its reference's, as Equality::Excess has it.
std::string ParameterExcess(const Comparison& comparison, const Finding& finding);

}  // namespace ablate
