#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/render/arms.h"
#include "client/render/comparison.h"

// The words and digits that every layout of a comparison shares.
namespace ablate {

// Such as "quickstart: val_loss (nats a token; lower is better)".
std::string TitleOf(const Comparison& comparison);

// "the baseline", or "the reference" if the title names another.
std::string ReferenceName(const Comparison& comparison);

// Such as "worse" or, with advice, "unresolved: ~12 seeds".
std::string VerdictPhrase(const Comparison& comparison, const Finding& finding);
// Such as "unresolved: diverged". Empty for kNone.
std::string ReasonPhrase(Reason reason);

// How the verdicts were reached: for scripts, and as in "paired t test".
std::string MethodName(const Comparison& comparison);
std::string TestName(const Comparison& comparison);

// Null for a fixed number of seeds.
const Looks* LooksOf(const std::optional<SeedRule>& rule);

// The cells that Holm's adjustment covers.
int64_t CountTests(const Comparison& comparison);

// What the seeds cannot show by the sign-flip test. Nothing for a metric with another test.
std::vector<std::string> SignFlipNotes(const Comparison& comparison);

// What adaptive seeds mean for a table.
std::string SeedRuleNote(const SeedRule& rule);

// Below this share of standard attention's initial values, a variant gets the remark.
inline constexpr double kFewSharedValues = 0.5;
inline constexpr std::string_view kFewSharedRemark =
    "few shared values make pairs noisy; Linears named q_proj, k_proj, v_proj and o_proj share "
    "them";

// How runs are paired and tested, where that is not as usual.
std::vector<std::string> PairingNotes(const Comparison& comparison);

// What the reference, tuning and units mean for a table. Often nothing.
std::vector<std::string> DesignNotes(const Comparison& comparison);

// What a reader must know of these findings beyond their rows. Often nothing.
std::vector<std::string> FindingNotes(const Comparison& comparison);

// Those, after all that was and was not held equal.
std::vector<std::string> Caveats(const Comparison& comparison);

// A line for each placement, such as ".S.S  even".
std::vector<std::string> LayerMapNotes(const Comparison& comparison);

// As in "0.012" or "<0.001", or a dash.
std::string PValueText(std::optional<double> p);

// With so many decimals, or as in "2.1e6" if it has more than `most_digits` before the point.
std::string Rounded(double number, int decimals, int most_digits = 6);

// The decimals that give a typical mean five digits. They are the same for all cells, so that the
// points line up, except for a cell that is far larger.
class Decimals {
 public:
  explicit Decimals(const std::vector<Finding>& findings);
  int Of(const Cell& cell) const;

 private:
  double typical_ = 1;
};

}  // namespace ablate
