#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <format>
#include <map>

#include "client/render/sheet.h"
#include "client/render/text.h"
#include "common/base/error.h"
#include "common/base/text/spelling.h"

namespace ablate {
namespace {

using Kind = SheetColumn::Kind;

// A float does not break across pages, so a longer sheet becomes several.
constexpr size_t kRowsInTable = 45;
// TeX cannot measure a line of thousands of characters.
constexpr size_t kMaxTextWidth = 300;

// No class has been loaded unless \section exists.
constexpr std::string_view kOpening =
    R"(% Compiles alone, or through \input with booktabs. To paste it, copy the table environment.
\ifdefined\section\else\documentclass{article}\usepackage{booktabs,graphicx}\usepackage[margin=15mm]{geometry}\def\ablatealone{}\begin{document}\fi
)";
// With graphicx, a table that is wider than the text shrinks to fit.
constexpr std::string_view kTabularEnd = R"(\bottomrule
\end{tabular}}%
\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0
)";
constexpr std::string_view kClosing =
    "\\ifdefined\\ablatealone\\def\\next{\\end{document}}"
    "\\expandafter\\next\\fi\n";

// clang-format off
const std::map<int32_t, std::string_view> kSymbols = {
    {'\\', "\\textbackslash{}"}, {'{', "\\{"}, {'}', "\\}"}, {'$', "\\$"}, {'&', "\\&"},
    {'#', "\\#"}, {'%', "\\%"}, {'_', "\\_"}, {'^', "\\textasciicircum{}"},
    {'~', "\\textasciitilde{}"}, {'<', "\\textless{}"}, {'>', "\\textgreater{}"},
    {'|', "\\textbar{}"}, {'"', "\\texttt{\\char34}"},
    // These would join a neighbour, or be read as an argument of the line break before them.
    {'`', "{}`{}"}, {'\'', "'{}"}, {'[', "{[}"}, {']', "{]}"}, {'*', "{*}"},
    {U'±', "$\\pm$"}, {U'×', "$\\times$"}, {U'–', "--{}"}, {U'—', "---{}"}, {U'’', "'{}"},
    {U'ß', "\\ss{}"}, {U'æ', "\\ae{}"}, {U'Æ', "\\AE{}"}, {U'œ', "\\oe{}"}, {U'Œ', "\\OE{}"},
    {U'ø', "\\o{}"}, {U'Ø', "\\O{}"}, {U'ł', "\\l{}"}, {U'Ł', "\\L{}"}, {U'ı', "\\i{}"},
    {U'α', "$\\alpha$"}, {U'β', "$\\beta$"}, {U'γ', "$\\gamma$"}, {U'δ', "$\\delta$"},
    {U'ε', "$\\varepsilon$"}, {U'η', "$\\eta$"}, {U'θ', "$\\theta$"}, {U'λ', "$\\lambda$"},
    {U'μ', "$\\mu$"}, {U'σ', "$\\sigma$"}, {U'τ', "$\\tau$"}, {U'Δ', "$\\Delta$"}};
const std::map<int32_t, char> kAccents = {
    {0x300, '`'}, {0x301, '\''}, {0x302, '^'}, {0x303, '~'}, {0x304, '='}, {0x306, 'u'},
    {0x307, '.'}, {0x308, '"'}, {0x30a, 'r'}, {0x30b, 'H'}, {0x30c, 'v'}, {0x327, 'c'}};
// clang-format on

// A character that LaTeX's default fonts lack is shown as its code point, and never dropped.
std::string LatexCharacter(int32_t code) {
  if (const auto symbol = kSymbols.find(code); symbol != kSymbols.end()) {
    return std::string(symbol->second);
  }
  if (code < 0x80) return {static_cast<char>(code)};
  std::array<int32_t, 2> parts{};
  const auto count = utf8proc_decompose_char(code, parts.data(), 2, UTF8PROC_DECOMPOSE, nullptr);
  if (count == 2 && parts[0] >= 'A' && parts[0] <= 'z' && kAccents.contains(parts[1])) {
    return std::format("\\{}{{{}}}", kAccents.at(parts[1]), static_cast<char>(parts[0]));
  }
  return std::format("{{[}}U+{:04X}{{]}}", code);
}

std::string Latex(std::string_view raw) {
  const std::string text = Printable(raw);
  std::string escaped;
  for (size_t i = 0; i < text.size();) {
    int32_t code = 0;
    i += utf8proc_iterate(reinterpret_cast<const uint8_t*>(&text[i]), -1, &code);
    escaped += LatexCharacter(code);
    if (code == '-' && text[i] == '-') escaped += "{}";  // Or they would be one dash.
  }
  return escaped;
}

std::string Line(std::string_view text) { return Latex(Truncate(Printable(text), kMaxTextWidth)); }

std::string Entry(const SheetEntry& entry, Kind kind) {
  std::string text = Line(entry.text);
  if (kind == Kind::kLayerMap) text = "\\texttt{" + text + "}";
  if (kind == Kind::kNumber && text.starts_with('-')) {
    text.replace(0, 1, entry.text == "-" ? "--" : "$-$");
  }
  if (!entry.spread.empty()) text += "\\,$\\pm$\\," + Latex(entry.spread);
  if (!entry.mark.empty()) text += "\\rlap{\\textsuperscript{" + Latex(entry.mark) + "}}";
  return text;
}

std::string TableStart(const Sheet& sheet, bool continued, const std::string& label = "") {
  std::string alignments;
  std::string headings;
  for (const SheetColumn& column : sheet.columns) {
    headings += (alignments.empty() ? "" : " & ") + Line(column.heading);
    alignments += column.kind == Kind::kNumber ? 'r' : 'l';
  }
  return std::format(
      "\\begin{{table}}[htbp]\n\\centering\n\\caption{{{}{}}}{}\n\\smallskip\\footnotesize"
      "\\setlength{{\\tabcolsep}}{{4pt}}\n\\sbox0{{\\begin{{tabular}}{{{}}}\n\\toprule\n{} \\\\\n",
      Line(sheet.title), continued ? ", continued" : "",
      label.empty() ? "" : "\\label{" + label + "}", alignments, headings);
}

}  // namespace

void CheckLatexLabel(const std::string& label) {
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           std::string_view(":._-/+").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(label, is_plain)) return;
  throw BadInput(std::format(
      "a label takes letters, digits and : . _ - / +, as in tab:main, not {}", Quote(label)));
}

std::string ToLatex(const Sheet& sheet, const std::string& label) {
  std::string text = std::string(kOpening) + TableStart(sheet, false, label);
  size_t lines = 0;
  for (const SheetSection& section : sheet.sections) {
    for (const auto& row : section.rows) {
      const bool is_full = lines >= kRowsInTable;
      if (is_full) {
        text.append(kTabularEnd).append("\\end{table}\n\\clearpage\n" + TableStart(sheet, true));
        lines = 0;
      }
      if (is_full || &row == section.rows.data()) {
        text += "\\midrule\n";
        if (!section.heading.empty()) {
          text += std::format("\\multicolumn{{{}}}{{l}}{{\\emph{{{}}}}} \\\\\n",
                              sheet.columns.size(), Line(section.heading));
          lines += 2;
        }
      }
      for (size_t i = 0; i < row.size(); ++i) {
        text += (i == 0 ? "" : " & ") + Entry(row[i], sheet.columns[i].kind);
      }
      text += " \\\\\n";
      ++lines;
    }
  }
  text.append(kTabularEnd).append("\\par\\smallskip\\raggedright\n");
  for (const std::string& note : sheet.notes) text += Latex(note) + "\\par\n";
  return text.append("\\end{table}\n").append(kClosing);
}

}  // namespace ablate
