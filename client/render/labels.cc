#include "client/render/labels.h"

#include <format>

#include "ablate/run_spec.h"
#include "common/base/json.h"
#include "common/rpc/status.h"

namespace ablate {

std::string ReadableBytes(double amount) {
  constexpr std::string_view kPrefixes = "kMGTPEZY";
  size_t thousands = 0;
  for (; amount >= 999.5 && thousands < kPrefixes.size(); ++thousands) amount /= 1000;
  return std::format("{:.3g} {}B", amount, thousands > 0 ? kPrefixes.substr(thousands - 1, 1) : "");
}

std::string GridLabel(std::string_view grid) {
  const Json point = ParseJson(grid, "a grid point");
  std::string label;
  for (const auto& [axis, value] : point.items()) {
    label += std::format("{}{}={}", label.empty() ? "" : " ", axis,
                         value.is_string() ? value.get<std::string>() : DumpJson(value));
  }
  return label;
}

std::string StatePhrase(std::string_view state) {
  if (state.empty()) return "is in no sweep now";
  if (state == "cancelled") return "was cancelled";
  return std::format("{} {}", HasEnded(state) ? "has" : "is", state);
}

std::string LayerMap(std::string_view layer_mixers) {
  std::string map;
  for (const Json& mixer : ParseJson(layer_mixers, "a list of mixers")) {
    map += mixer.get<std::string>() == kStandardVariant ? 'S' : '.';
  }
  return map;
}

}  // namespace ablate
