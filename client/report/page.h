#pragma once

#include <string>
#include <string_view>

namespace ablate {

// The whole HTML file around a ReportContent's JSON.
std::string ReportPage(std::string_view content);

}  // namespace ablate
