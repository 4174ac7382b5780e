#include "client/data/tokenizer/normalizer.h"

#include <utility>

#include "common/base/text/unicode.h"

namespace ablate {

void AppendWithSpaceMarks(std::string_view text, std::string& marked) {
  for (size_t space = text.find(' '); space != std::string_view::npos; space = text.find(' ')) {
    marked.append(text.substr(0, space)).append(kSpaceMarkText);
    text.remove_prefix(space + 1);
  }
  marked.append(text);
}

std::string_view Normalizer::Apply(std::string_view text, bool continues,
                                   std::string& storage) const {
  if (nfc) text = ToNfc(text, storage);
  if (!marks_spaces && prefix.empty()) return text;
  std::string result = continues ? "" : prefix;
  if (marks_spaces) {
    AppendWithSpaceMarks(text, result);
  } else {
    result += text;
  }
  return storage = std::move(result);
}

}  // namespace ablate
