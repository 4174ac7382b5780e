#pragma once

#include <optional>
#include <string>

#include "client/access/sweep_results.h"

namespace ablate {

struct ReportOptions {
  std::string metric;            // The page opens with it.
  std::optional<double> margin;  // For that metric alone.
  bool has_sources = true;
};

struct ReportContent {
  std::string json;      // All that the page shows, as page/content.js describes it.
  std::string left_out;  // Sentences for a sweep that is too large to show whole. Else empty.
};

ReportContent WriteReportContent(const SweepResults& results, const ReportOptions& options);

}  // namespace ablate
