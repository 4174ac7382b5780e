#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/report/series.h"
#include "client/report/sources.h"
#include "common/base/json.h"
#include "common/study/statistics/trends.h"

// The parts of a report's content, each as page/content.js describes it.
namespace ablate {

Json OrNull(std::optional<double> number);

// 1 if higher is better, -1 if lower is, and else 0.
int SignOf(const std::string& metric);

Json ToJson(const Summary& summary);
Json ToJson(const Band& band);
Json ToJson(const Reference& against);
Json ToJson(const std::optional<Tuning>& tuning);
Json ToJson(const TunedChoice& choice);
Json ToJson(const std::optional<Search>& search);
Json ToJson(const SearchRecord& record);
Json ToJson(const Sources& sources);
Json ToJson(const Sheet& sheet);

// Null without scalings.
Json LadderJson(const Comparison& comparison, const std::vector<Scaling>& scalings);

}  // namespace ablate
