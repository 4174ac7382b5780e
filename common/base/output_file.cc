#include "common/base/output_file.h"

#include <algorithm>
#include <format>
#include <string>
#include <system_error>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/strings.h"

namespace ablate {
namespace {

// In lower case. Empty for any other ending, such as a date's or a temporary file's.
std::string PromisedFormat(const std::filesystem::path& path) {
  constexpr std::string_view kFormats =
      " .html .htm .xhtml .xml .pdf .ps .eps .svg .pgf .png .jpg .jpeg .gif .webp .bmp .tif .tiff"
      " .tex .md .rst .txt .rtf .doc .docx .odt .ppt .pptx .xls .xlsx .ods .ipynb .py .js .sh"
      " .csv .tsv .json .jsonl .ndjson .yaml .yml .toml .pb .textproto .parquet .arrow .db .sqlite"
      " .safetensors .pt .pth .ckpt .bin .pkl .pickle .npy .npz .h5 .hdf5 .mat .onnx .gguf"
      " .zip .tar .tgz .gz .bz2 .xz .zst ";
  const std::string extension = LowerCase(path.extension());
  return kFormats.find(" " + extension + " ") == std::string_view::npos ? "" : extension;
}

}  // namespace

std::filesystem::path CheckedOutputFile(const std::filesystem::path& file, const OutputKind& kind) {
  namespace fs = std::filesystem;
  const auto fault = [&](std::string_view cause) {
    return BadInput(std::format("{}: {}", file.string(), cause));
  };
  std::error_code ignored;
  if (!fs::is_directory(fs::absolute(file).parent_path(), ignored)) {
    throw fault("its folder does not exist");
  }
  const bool exists = fs::exists(fs::symlink_status(file, ignored));
  if (exists && !fs::is_regular_file(file, ignored)) throw fault("not a file; name one");

  const std::string extension = PromisedFormat(file);
  if (!extension.empty() && std::ranges::count(kind.extensions, extension) == 0) {
    throw fault(std::format("{} is only a {} file, and cannot be written as {}; name it {}",
                            kind.name, kind.extensions[0], extension,
                            fs::path(file).replace_extension(kind.extensions[0]).string()));
  }
  if (!exists) return file;
  if (const MappedFile old(file); !old.bytes().empty() && !kind.is_own(old.bytes())) {
    throw fault(std::format(
        "it exists, and is not {} that ablate wrote; name another file, or remove this one",
        kind.name));
  }
  return fs::canonical(file);
}

void RequireFolderName(const std::filesystem::path& folder) {
  const std::string extension = PromisedFormat(folder);
  std::error_code ignored;
  if (extension.empty() || std::filesystem::exists(folder, ignored)) return;
  throw BadInput(std::format(
      "{}: this command writes a folder, not a {} file; choose another name, or end it with a /",
      folder.string(), extension));
}

}  // namespace ablate
