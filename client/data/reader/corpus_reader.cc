#include "client/data/reader/corpus_reader.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "client/data/reader/json_lines.h"
#include "client/data/reader/open_file.h"
#include "common/base/text/faults.h"
#include "common/base/text/unicode.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;
using Kind = Passage::Kind;

constexpr size_t kPassageBytes = size_t{1} << 18;
constexpr size_t kLongestWordBytes = size_t{4} << 20;

void CheckWholeText(const fs::path& file) {
  TextStream stream(file);
  for (std::string block; stream.Read(block);) block.clear();
}

}  // namespace

void ExtractText(const Corpus& corpus, Passage& passage) {
  const fs::path& file = corpus.files[passage.file];
  try {
    if (passage.kind == Kind::kJsonRow) {
      passage.text = FieldOfRow(file, {std::move(passage.text), passage.row}, corpus.field);
    } else if (passage.kind != Kind::kField) {
      return;
    } else if (ValidUtf8Prefix(passage.text) != passage.text.size()) {
      throw BadRow(file, passage.row,
                   "the field \"" + corpus.field + "\" is not valid UTF-8; save the file as UTF-8");
    }
    passage.kind = Kind::kText;
  } catch (const BadRow& fault) {
    if (!corpus.skip_bad) throw;
    passage.kind = Kind::kBadRow;
    passage.text = fault.what();
  }
}

void RefuseText(const Corpus& corpus, Passage& passage, std::string_view cause) {
  const std::string message =
      Place(corpus.files[passage.file], passage.row).append(": ").append(cause);
  // The other parts of a long document may have been passed on.
  if (!corpus.skip_bad || passage.continues || !passage.ends_document) throw BadInput(message);
  passage.kind = passage.row == 0 ? Kind::kBadFile : Kind::kBadRow;
  passage.text = message;
}

std::optional<Passage> CorpusReader::Next() {
  while (next_.file < corpus_.files.size()) {
    std::optional<Passage> passage = file_ended_ ? std::nullopt : NextOfFile();
    if (!passage) {
      Close();
    } else if (++next_.passages > start_.passages || next_.file != start_.file) {
      passage->file = next_.file;
      return passage;
    }
  }
  return std::nullopt;
}

int64_t CorpusReader::position() const {
  if (rows_) return rows_->position();
  return text_ ? text_->position() : 0;
}

std::optional<Passage> CorpusReader::NextOfFile() {
  try {
    if (!rows_ && !text_) Open();
    if (text_) return NextText();
    std::optional<Row> row = rows_->Next();
    if (!row) return std::nullopt;
    return Passage{.kind = row_kind_, .text = std::move(row->bytes), .row = row->number};
  } catch (const BadRow& fault) {
    if (!corpus_.skip_bad) throw;
    return Passage{.kind = Kind::kBadRow, .text = fault.what()};
  } catch (const BadFile& fault) {
    if (!corpus_.skip_bad) throw;
    file_ended_ = true;
    return Passage{.kind = Kind::kBadFile, .text = fault.what()};
  }
}

void CorpusReader::Open() {
  const fs::path& file = corpus_.files[next_.file];
  OpenedFile opened = OpenFile(file, corpus_.field, corpus_.json_is_rows);
  if (opened.rows) {
    rows_ = std::move(opened.rows);
    row_kind_ = opened.rows_are_json ? Kind::kJsonRow : Kind::kField;
    return;
  }
  // A text is one document, so no part of it may be passed on if a later part is bad.
  if (corpus_.skip_bad) CheckWholeText(file);
  opened.text->Check(opened.head);
  text_ = std::move(opened.text);
  buffer_ = std::move(opened.head);
}

void CorpusReader::Close() {
  rows_.reset();
  text_.reset();
  buffer_.clear();
  line_ = 1;
  file_ended_ = false;
  next_ = {.file = next_.file + 1};
}

Passage CorpusReader::NextText() {
  const fs::path& file = corpus_.files[next_.file];
  const bool continues = next_.passages > 0;
  size_t searched = 0;
  size_t word_start = 0;
  while (true) {
    if (buffer_.size() >= kPassageBytes) {
      if (const size_t cut = tokenizer_.LastCut(buffer_, searched); cut != 0) {
        Passage passage{
            .text = buffer_.substr(0, cut), .continues = continues, .ends_document = false};
        buffer_.erase(0, cut);
        line_ += std::ranges::count(passage.text, '\n');
        return passage;
      }
      const size_t space = std::string_view(buffer_).substr(searched).find_last_of(" \n");
      if (space != std::string_view::npos) word_start = searched + space;
      searched = buffer_.size();
    }
    if (searched - word_start > kLongestWordBytes) {
      throw BadInput(Place(file, line_) +
                     ": the tokenizer would have to take more than the limit of 4 MiB without a "
                     "space in one piece; put line breaks in the text");
    }
    if (searched > kMaxRowBytes) {
      throw BadInput(Place(file, line_) +
                     ": the tokenizer would have to take more than the limit of 256 MiB in one "
                     "piece; split the file");
    }
    if (!text_ || !text_->Read(buffer_)) break;
  }
  file_ended_ = true;
  return {.text = std::exchange(buffer_, {}), .continues = continues};
}

}  // namespace ablate
