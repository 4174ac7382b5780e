#include "common/core/formula.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <format>

#include "common/base/error.h"

namespace ablate {
namespace {

class Evaluator {
 public:
  Evaluator(std::string_view formula, const FormulaVariables& variables)
      : formula_(formula), rest_(formula), variables_(variables) {}

  double Whole() {
    const double value = Sum();
    if (!rest_.empty()) Fail("an operator");
    return value;
  }

 private:
  double Sum() {
    double value = Product();
    while (const char sign = TakeAnyOf("+-")) value += sign == '+' ? Product() : -Product();
    return value;
  }

  double Product() {
    double value = Factor();
    while (const char sign = TakeAnyOf("*/"))
      value = sign == '*' ? value * Factor() : value / Factor();
    return value;
  }

  double Factor() {
    if (Take("round(")) return std::round(SumBefore(")"));
    if (Take("min(")) return std::min({SumBefore(","), SumBefore(")")});  // Braces fix the order.
    if (Take("(")) return SumBefore(")");
    const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c == '_'; };
    const size_t length = std::ranges::find_if_not(rest_, is_letter) - rest_.begin();
    if (const auto found = variables_.find(rest_.substr(0, length)); found != variables_.end()) {
      rest_.remove_prefix(length);
      return found->second;
    }
    double number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (length > 0 || error != std::errc()) Fail("a number or a known variable");
    rest_.remove_prefix(end - rest_.data());
    return number;
  }

  double SumBefore(std::string_view end) {
    const double value = Sum();
    if (!Take(end)) Fail(std::format("'{}'", end));
    return value;
  }

  // 0 if none comes next.
  char TakeAnyOf(std::string_view signs) {
    const auto* found = std::ranges::find_if(signs, [&](char sign) { return Take({&sign, 1}); });
    return found == signs.end() ? '\0' : *found;
  }

  bool Take(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void Fail(std::string_view expected) const {
    throw Error(std::format("formula '{}': expected {} at '{}'", formula_, expected, rest_));
  }

  std::string_view formula_;
  std::string_view rest_;
  const FormulaVariables& variables_;
};

}  // namespace

double EvaluateFormula(std::string_view formula, const FormulaVariables& variables) {
  return Evaluator(formula, variables).Whole();
}

}  // namespace ablate
