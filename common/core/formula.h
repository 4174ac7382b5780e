#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace ablate {

using FormulaVariables = std::map<std::string, double, std::less<>>;

// Evaluates numbers and variables joined by + - * /, with parentheses, round(x) and min(x, y).
// Throws Error for anything else.
double EvaluateFormula(std::string_view formula, const FormulaVariables& variables);

}  // namespace ablate
