#include <filesystem>
#include <format>
#include <iostream>
#include <string>
#include <string_view>

#include "client/commands/results.h"
#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/report/content.h"
#include "client/report/page.h"
#include "client/usage/options.h"
#include "common/base/files.h"
#include "common/base/output_file.h"

namespace ablate {
namespace {

bool IsReportPage(std::string_view content) {
  return content.starts_with("<!doctype html>") &&
         content.substr(0, 1024).find("<title>ablate report</title>") != std::string_view::npos;
}

constexpr CommandHelp kReportHelp = {
    "report", "Write a sweep's verdicts and figures as one HTML file",
    R"(The page works offline. It has every metric, saves each figure as SVG, and shows
the runs behind each number, the sweep's file and the code of its Python
variants. The sweep need not have ended.)",
    R"(  ablate report quickstart -o report.html
  ablate report tasks -o tasks.html --metric average.acc --margin 0.01)"};

void ReportCommand(Arguments& arguments) {
  std::string sweep;
  std::filesystem::path output;
  Question question;
  bool without_sources = false;
  Source source;

  arguments.Add(SweepName(), sweep);
  arguments.Add({"-o,--output", "FILE", "Where to write it, also as -o FILE", true}, output);
  AddQuestion(arguments, question);
  arguments.AddSwitch("--no-source", "Leaves out the sweep's file and the variants' code",
                      without_sources);
  AddSource(arguments, source);
  arguments.Parse();

  const bool to_file = output != "-";
  const std::filesystem::path file =
      to_file ? CheckedOutputFile(output, {"a report", {".html", ".htm"}, IsReportPage}) : "";
  const SweepResults results(OpenReader(source), sweep, question.selection);
  const ReportContent content =
      WriteReportContent(results, {.metric = results.ChooseMetric(question.metric),
                                   .margin = question.margin,
                                   .has_sources = !without_sources});
  const std::string page = ReportPage(content.json);
  if (!content.left_out.empty()) Note(content.left_out);
  if (to_file) {
    WriteFileAtomically(file, page);
    Note(std::format("Wrote {} ({}).", output.string(),
                     ReadableBytes(static_cast<double>(page.size()))));
  } else {
    std::cout << page;
  }
}

const Subcommand kReportCommand(Group::kSweeps, 7, kReportHelp, ReportCommand);

}  // namespace
}  // namespace ablate
