// ablate-parquet FILE [FIELD]: see frames.h.

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <parquet/arrow/reader.h>
#include <parquet/exception.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "client/data/reader/frames.h"
#include "client/data/reader/rows.h"
#include "common/base/text/faults.h"
#include "common/base/text/file_format.h"
#include "common/base/text/unicode.h"

namespace ablate {
namespace {

constexpr int64_t kRowsInABatch = 64;
constexpr int64_t kReadBytes = int64_t{1} << 20;

template <typename Kind>
const Kind* As(const arrow::Scalar& value) {
  return dynamic_cast<const Kind*>(&value);
}

std::shared_ptr<arrow::Scalar> ValueAt(const arrow::Array& array, int64_t index) {
  PARQUET_ASSIGN_OR_THROW(std::shared_ptr<arrow::Scalar> value, array.GetScalar(index));
  return value;
}

// What a dictionary's index or an extension type stands for.
std::shared_ptr<arrow::Scalar> Plain(std::shared_ptr<arrow::Scalar> value) {
  if (!value->is_valid) return value;
  if (const auto* extension = As<arrow::ExtensionScalar>(*value)) return Plain(extension->value);
  if (const auto* entry = As<arrow::DictionaryScalar>(*value)) {
    PARQUET_ASSIGN_OR_THROW(value, entry->GetEncodedValue());
  }
  return value;
}

// Bytes that are not UTF-8 are kept, for the reader to report.
void AppendString(std::string_view text, std::string& json) {
  json += '"';
  for (const char c : text) {
    if (static_cast<uint8_t>(c) < ' ' || c == '"' || c == '\\') {
      constexpr std::string_view kDigits = "0123456789abcdef";
      json += {'\\', 'u', '0', '0', kDigits[c / 16], kDigits[c % 16]};
    } else {
      json += c;
    }
  }
  json += '"';
}

void AppendJson(const std::shared_ptr<arrow::Scalar>& stored, std::string& json);

void AppendMember(std::string_view name, const std::shared_ptr<arrow::Scalar>& value,
                  std::string& json) {
  if (!json.ends_with('{')) json += ',';
  AppendString(name, json);
  json += ':';
  AppendJson(value, json);
}

void AppendNested(const arrow::Scalar& value, std::string& json) {
  const auto* list = As<arrow::BaseListScalar>(value);
  const bool is_array = list != nullptr && value.type->id() != arrow::Type::MAP;
  json += is_array ? '[' : '{';
  if (const auto* members = As<arrow::StructScalar>(value)) {
    for (int i = 0; i < value.type->num_fields(); ++i) {
      AppendMember(value.type->field(i)->name(), members->value[i], json);
    }
  }
  for (int64_t i = 0; list != nullptr && i < list->value->length(); ++i) {
    const std::shared_ptr<arrow::Scalar> item = ValueAt(*list->value, i);
    if (is_array) {
      if (i > 0) json += ',';
      AppendJson(item, json);
    } else {
      const arrow::ScalarVector& entry = As<arrow::StructScalar>(*item)->value;
      AppendMember(entry[0]->ToString(), entry[1], json);
    }
  }
  json += is_array ? ']' : '}';
}

void AppendJson(const std::shared_ptr<arrow::Scalar>& stored, std::string& json) {
  const std::shared_ptr<arrow::Scalar> value = Plain(stored);
  const arrow::Type::type type = value->type->id();
  if (!value->is_valid) {
    json += "null";
  } else if (arrow::is_nested(type)) {
    AppendNested(*value, json);
  } else if (const auto* bytes = As<arrow::BaseBinaryScalar>(*value)) {
    // A column of images is no reason to refuse the others.
    const bool is_text = arrow::is_string(type) || type == arrow::Type::STRING_VIEW ||
                         ValidUtf8Prefix(bytes->view()) == bytes->view().size();
    is_text ? AppendString(bytes->view(), json) : void(json += "null");
  } else if (arrow::is_integer(type) || type == arrow::Type::BOOL) {
    json += value->ToString();
  } else if (arrow::is_floating(type)) {
    const std::string number = value->ToString();
    const bool whole = number.find_first_of(".e") == std::string::npos;
    json += number.find('n') != std::string::npos ? "null" : number + (whole ? ".0" : "");
  } else {
    AppendString(value->ToString(), json);
  }
}

class Converter {
 public:
  Converter(std::string path, std::optional<std::string> field)
      : path_(std::move(path)), field_(std::move(field)), is_arrow_(!IsParquet(path_)) {}

  void Run() {
    try {
      is_arrow_ ? ConvertArrow() : ConvertParquet();
    } catch (const parquet::ParquetException& error) {
      const auto* failure = dynamic_cast<const parquet::ParquetStatusException*>(&error);
      // A status has a detail, its errno, where the system is at fault and not the data.
      if (failure != nullptr && (failure->status().IsOutOfMemory() || failure->status().detail())) {
        throw;
      }
      Send(FrameKind::kBadFile, std::string(is_arrow_ ? "the Arrow" : "the Parquet") +
                                    " data is truncated or damaged (" + Shorten(error.what()) +
                                    "); fetch the file again");
    }
  }

 private:
  std::unique_ptr<parquet::arrow::FileReader> Open() const {
    // Pages are read as they are needed, so that memory does not grow with a row group.
    parquet::ReaderProperties pages;
    pages.enable_buffered_stream();
    pages.set_buffer_size(kReadBytes);
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties batches(/*use_threads=*/false);
    batches.set_pre_buffer(false);
    batches.set_batch_size(kRowsInABatch);
    parquet::arrow::FileReaderBuilder builder;
    PARQUET_THROW_NOT_OK(builder.OpenFile(path_, /*memory_map=*/false, pages));
    PARQUET_ASSIGN_OR_THROW(auto reader, builder.properties(batches)->Build());
    return reader;
  }

  void ConvertParquet() {
    const std::unique_ptr<parquet::arrow::FileReader> reader = Open();
    const std::shared_ptr<parquet::FileMetaData> file = reader->parquet_reader()->metadata();
    std::vector<int> columns;
    for (int i = 0; i < file->num_columns(); ++i) {
      if (!field_ || file->schema()->GetColumnRoot(i)->name() == *field_) columns.push_back(i);
    }
    if (field_ && columns.empty() && file->num_rows() > 0) {
      header_.row = 1;
      Send(FrameKind::kBadFile,
           MissingField(*field_, NamesOf(*file->schema()->group_node(),
                                         file->schema()->group_node()->field_count())));
      return;
    }
    std::vector<int> groups(file->num_row_groups());
    std::iota(groups.begin(), groups.end(), 0);
    bytes_a_row_ = static_cast<double>(std::filesystem::file_size(path_)) /
                   static_cast<double>(std::max<int64_t>(file->num_rows(), 1));
    PARQUET_ASSIGN_OR_THROW(auto batches, reader->GetRecordBatchReader(groups, columns));
    header_.row = 1;
    while (true) {
      PARQUET_ASSIGN_OR_THROW(const auto batch, batches->Next());
      if (!batch) break;
      PARQUET_THROW_NOT_OK(batch->Validate());
      SendRows(*batch, 0);
    }
    if (header_.row - 1 != file->num_rows()) throw parquet::ParquetException("rows are missing");
    Send(FrameKind::kEnd, "");
  }

  // Both of Arrow's layouts: the stream, which `datasets` saves, and the file, which is Feather.
  void ConvertArrow() {
    using namespace std::string_view_literals;
    constexpr std::string_view kEndOfStream = "\xFF\xFF\xFF\xFF\0\0\0\0"sv;
    PARQUET_ASSIGN_OR_THROW(const auto file, arrow::io::ReadableFile::Open(path_));
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.use_threads = false;
    PARQUET_ASSIGN_OR_THROW(const int64_t size, file->GetSize());
    header_.row = 1;
    if (FirstBytes(path_, 6) == "ARROW1") {
      PARQUET_ASSIGN_OR_THROW(auto reader, arrow::ipc::RecordBatchFileReader::Open(file, options));
      for (int i = 0; i < reader->num_record_batches(); ++i) {
        PARQUET_ASSIGN_OR_THROW(const auto batch, reader->ReadRecordBatch(i));
        header_.position = size / reader->num_record_batches() * (i + 1);
        if (!SendArrowRows(*batch)) return;
      }
    } else {
      PARQUET_ASSIGN_OR_THROW(auto reader,
                              arrow::ipc::RecordBatchStreamReader::Open(file, options));
      while (true) {
        PARQUET_ASSIGN_OR_THROW(const auto batch, reader->Next());
        if (!batch) break;
        PARQUET_ASSIGN_OR_THROW(header_.position, file->Tell());
        if (!SendArrowRows(*batch)) return;
      }
      // The library takes a file that is cut between two batches for whole.
      PARQUET_ASSIGN_OR_THROW(const auto end, file->ReadAt(size - 8, 8));
      if (std::string_view(*end) != kEndOfStream) throw parquet::ParquetException("it has no end");
    }
    Send(FrameKind::kEnd, "");
  }

  // False if the field is missing.
  bool SendArrowRows(const arrow::RecordBatch& batch) {
    const int column = field_ ? batch.schema()->GetFieldIndex(*field_) : 0;
    if (column < 0) {
      Send(FrameKind::kBadFile,
           MissingField(*field_, NamesOf(*batch.schema(), batch.num_columns())));
      return false;
    }
    // The offsets come straight from the file.
    PARQUET_THROW_NOT_OK(field_ ? batch.column(column)->ValidateFull() : batch.ValidateFull());
    SendRows(batch, column);
    return true;
  }

  void SendRows(const arrow::RecordBatch& batch, int column) {
    for (int64_t i = 0; i < batch.num_rows(); ++i, ++header_.row) {
      field_ ? SendField(*Plain(ValueAt(*batch.column(column), i))) : SendObject(batch, i);
    }
  }

  template <typename Schema>
  static std::string NamesOf(const Schema& root, int fields) {
    std::string names;
    for (int i = 0; i < fields; ++i) {
      names += (i == 0 ? "\"" : ", \"") + root.field(i)->name() + '"';
    }
    return names;
  }

  void SendField(const arrow::Scalar& value) {
    const auto* text = As<arrow::BaseBinaryScalar>(value);
    if (value.is_valid && text != nullptr) {
      Send(FrameKind::kRow, text->view());
    } else {
      Send(FrameKind::kBadRow, "the field \"" + field_.value_or("") +
                                   "\" must be a string, but is " +
                                   (value.is_valid ? Shorten(value.type->ToString()) : "null"));
    }
  }

  void SendObject(const arrow::RecordBatch& batch, int64_t index) {
    std::string json = "{";
    for (int i = 0; i < batch.num_columns(); ++i) {
      AppendMember(batch.column_name(i), ValueAt(*batch.column(i), index), json);
    }
    Send(FrameKind::kRow, json + '}');
  }

  void Send(FrameKind kind, std::string_view bytes) {
    if (bytes.size() > kMaxRowBytes) {
      kind = FrameKind::kBadRow;
      bytes = kRowTooLong;
    }
    header_.kind = kind;
    if (!is_arrow_) {
      header_.position = static_cast<int64_t>(static_cast<double>(header_.row) * bytes_a_row_);
    }
    header_.size = bytes.size();
    std::fwrite(&header_, sizeof header_, 1, stdout);
    if (!bytes.empty()) std::fwrite(bytes.data(), bytes.size(), 1, stdout);
    if (std::ferror(stdout) != 0) std::_Exit(kExitFailure);  // The reader has gone.
  }

  std::string path_;
  std::optional<std::string> field_;
  bool is_arrow_;
  double bytes_a_row_ = 0;
  FrameHeader header_;
};

}  // namespace
}  // namespace ablate

int main(int argc, char** argv) {
  if (argc < 2 || argc > 3) {
    std::fputs("ablate runs this program to read Parquet and Arrow: ablate-parquet FILE [FIELD]\n",
               stderr);
    return ablate::kExitBadInput;
  }
  try {
    ablate::Converter(argv[1], argc == 3 ? std::optional<std::string>(argv[2]) : std::nullopt)
        .Run();
    return ablate::kExitSuccess;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ablate-parquet: %s\n", error.what());
    return ablate::kExitFailure;
  }
}
