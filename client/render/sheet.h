#pragma once

#include <string>
#include <vector>

namespace ablate {

struct SheetEntry {
  std::string text;
  std::string spread;  // Shown after a plus-minus sign.
  std::string mark;    // Refers to a note.
};

struct SheetColumn {
  enum class Kind { kText, kNumber, kLayerMap };
  std::string heading;
  Kind kind = Kind::kText;
};

struct SheetSection {
  std::string heading;  // May be empty.
  std::vector<std::vector<SheetEntry>> rows;
};

// A table for people to read. All of its text is plain, and each printer escapes it.
struct Sheet {
  std::string title;
  std::vector<SheetColumn> columns;
  std::vector<SheetSection> sections;
  std::vector<std::string> notes;
};

inline constexpr size_t kTerminalColumns = 100;

// Text other than the rows is wrapped to kTerminalColumns.
std::string ToTerminal(const Sheet& sheet);
// The columns that the rows take there.
size_t TerminalWidth(const Sheet& sheet);

// With GitHub's tables.
std::string ToMarkdown(const Sheet& sheet);

// ASCII for any LaTeX engine, which compiles alone and in a document that loads booktabs. `label`
// is for \ref, and is empty or has passed CheckLatexLabel.
std::string ToLatex(const Sheet& sheet, const std::string& label = "");
// Throws BadInput for characters that LaTeX would not take as they are.
void CheckLatexLabel(const std::string& label);

}  // namespace ablate
