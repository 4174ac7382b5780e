#include "client/commands/report.h"

#include <filesystem>
#include <format>
#include <iostream>
#include <string>
#include <string_view>

#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/report/content.h"
#include "client/report/page.h"
#include "common/base/files.h"
#include "common/base/output_file.h"

namespace ablate {
namespace {

bool IsReportPage(std::string_view content) {
  return content.starts_with("<!doctype html>") &&
         content.substr(0, 1024).find("<title>ablate report</title>") != std::string_view::npos;
}

}  // namespace

void ReportCommand(const ReportOptions& options) {
  const bool to_file = options.file != "-";
  const std::filesystem::path file =
      to_file ? CheckedOutputFile(options.file, {"a report", {".html", ".htm"}, IsReportPage}) : "";
  const SweepResults results(OpenReader(options.source), options.sweep);
  const std::string page =
      ReportPage(ReportContent(results, results.ChooseMetric(options.metric), options.margin));
  if (to_file) {
    WriteFileAtomically(file, page);
    Note(std::format("Wrote {} ({}).", options.file.string(),
                     ReadableBytes(static_cast<double>(page.size()))));
  } else {
    std::cout << page;
  }
}

}  // namespace ablate
