#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/data/reader/rows.h"
#include "client/data/tokenizer/tokenizer.h"
#include "common/base/text/text_stream.h"

namespace ablate {

struct Corpus {
  std::vector<std::filesystem::path> files;
  std::string field = "text";  // Of a row.
  // Faults in the content become passages, in place of errors. The files must not be pipes.
  bool skip_bad = false;
  // A .json file without the field is then a fault, and not text as in a corpus of code.
  bool json_is_rows = false;
};

// Where a reader is. It does not depend on the machine or on earlier files.
struct Bookmark {
  size_t file = 0;       // An index into the corpus's files.
  int64_t passages = 0;  // Those of that file that have been read.
};

// A document, a part of a long one, or a fault that is skipped.
struct Passage {
  enum class Kind {
    kText,
    kJsonRow,  // Until ExtractText, `text` is the whole row.
    kField,    // Until ExtractText, it may not be UTF-8.
    kBadRow,   // `text` is the error's message.
    kBadFile,  // Likewise.
  };

  Kind kind = Kind::kText;
  std::string text;
  bool continues = false;  // It follows a cut of a long document.
  bool ends_document = true;
  size_t file = 0;
  int64_t row = 0;
};

// Makes a row text, or a fault. It is apart from reading so that any thread can do it.
void ExtractText(const Corpus& corpus, Passage& passage);

// For a text that the tokenizer has refused: makes it a fault, or throws with its place.
void RefuseText(const Corpus& corpus, Passage& passage, std::string_view cause);

// Reads the files in order, a block at a time.
class CorpusReader {
 public:
  // A long text file is cut only where that leaves the tokenizer's ids as they are. The first two
  // arguments must outlive the reader. `start` is from a reader of the same files and tokenizer.
  CorpusReader(const Corpus& corpus, const Tokenizer& tokenizer, Bookmark start = {})
      : corpus_(corpus), tokenizer_(tokenizer), start_(start), next_{.file = start.file} {}

  // Nothing at the end. Throws BadInput with the file and row of a fault.
  std::optional<Passage> Next();

  Bookmark bookmark() const { return next_; }
  // About how many stored bytes of the bookmark's file lie before it.
  int64_t position() const;

 private:
  std::optional<Passage> NextOfFile();
  void Open();
  Passage NextText();
  void Close();

  const Corpus& corpus_;
  const Tokenizer& tokenizer_;
  Bookmark start_;
  Bookmark next_;
  bool file_ended_ = false;

  // An open file has either rows or text.
  std::unique_ptr<RowReader> rows_;
  Passage::Kind row_kind_ = Passage::Kind::kJsonRow;
  std::optional<TextStream> text_;
  std::string buffer_;
  int64_t line_ = 1;  // Where `buffer_` starts.
};

}  // namespace ablate
