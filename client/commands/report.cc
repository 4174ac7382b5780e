#include "client/commands/report.h"

#include <format>
#include <iostream>

#include "ablate/error.h"
#include "ablate/files.h"
#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/report/content.h"
#include "client/report/page.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

// A slip such as `-o sweep.yaml` must not cost the user that file.
void RequireReplaceable(const fs::path& file) {
  std::error_code ignored;
  if (!fs::is_directory(fs::absolute(file).parent_path(), ignored)) {
    throw BadInput(std::format("{}: its folder does not exist", file.string()));
  }
  if (!fs::exists(file, ignored)) return;
  if (!fs::is_regular_file(file, ignored)) {
    throw BadInput(
        std::format("{}: not a file; name one, or - for standard output", file.string()));
  }
  if (file.extension() != ".html" && file.extension() != ".htm" && !fs::is_empty(file)) {
    throw BadInput(std::format("{}: it exists, and only a .html file is replaced", file.string()));
  }
}

}  // namespace

void ReportCommand(const ReportOptions& options) {
  const bool to_file = options.file != "-";
  if (to_file) RequireReplaceable(options.file);
  const SweepResults results(OpenReader(options.source), options.sweep);
  const std::string page =
      ReportPage(ReportContent(results, results.ChooseMetric(options.metric), options.margin));
  if (to_file) {
    WriteFileAtomically(options.file, page);
    Note(std::format("Wrote {} ({}).", options.file.string(),
                     ReadableBytes(static_cast<double>(page.size()))));
  } else {
    std::cout << page;
  }
}

}  // namespace ablate
