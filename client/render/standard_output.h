#pragma once

#include <array>
#include <exception>
#include <streambuf>

namespace ablate {

// The reader of standard output has gone, as `head` does once it has its lines.
class PipeClosed : public std::exception {};

// While one exists, a failed write to std::cout throws Error with the cause, or PipeClosed. The
// program must flush std::cout before it reports success.
class StandardOutput : private std::streambuf {
 public:
  StandardOutput();
  StandardOutput(const StandardOutput&) = delete;
  StandardOutput& operator=(const StandardOutput&) = delete;
  ~StandardOutput() override;

 private:
  int overflow(int c) override;
  int sync() override;
  // Empties the buffer, and returns false with errno set if that failed.
  bool Drain() noexcept;

  std::array<char, 1 << 16> buffer_{};
  std::streambuf* original_;
};

}  // namespace ablate
