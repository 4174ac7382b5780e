#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

struct pcre2_real_code_8;

namespace ablate {

// The bytes [begin, end) of a text.
struct Match {
  size_t begin;
  size_t end;
};

// A regular expression with the meaning that it has for Oniguruma, the `tokenizers` library's
// engine. Threads may share one.
class Pattern {
 public:
  // Both throw BadInput for a pattern that matches the empty string, and the first also for syntax
  // that is invalid or that is not known to mean the same to PCRE2, which does the work here.
  static Pattern FromRegex(std::string_view regex);
  static Pattern FromLiteral(std::string_view literal);

  // The first match at or after `from`, in valid UTF-8.
  std::optional<Match> Find(std::string_view text, size_t from) const;

 private:
  Pattern(std::string_view source, unsigned options);

  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace ablate
