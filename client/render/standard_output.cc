#include "client/render/standard_output.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <iostream>
#include <string_view>

#include "common/base/files.h"

namespace ablate {
namespace {

// If the program was started with a standard descriptor closed, the next file that it opens, such
// as the database, would take the number and receive its output. This stand-in refuses writes.
void OccupyClosedDescriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace

StandardOutput::StandardOutput() : original_(std::cout.rdbuf(this)) {
  OccupyClosedDescriptors();
  setp(buffer_.data(), buffer_.data() + buffer_.size());
  std::cout.exceptions(std::ios::badbit);  // Lets what sync throws reach the caller.
  std::cerr.tie(nullptr);                  // Threads that log must not touch the buffer.
}

StandardOutput::~StandardOutput() {
  Drain();  // What a command printed before it failed.
  std::cout.exceptions(std::ios::goodbit);
  std::cout.rdbuf(original_);
}

int StandardOutput::overflow(int c) {
  sync();
  return c == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(c));
}

int StandardOutput::sync() {
  if (Drain()) return 0;
  if (errno == EPIPE) throw PipeClosed();
  ThrowSystemError("write to", "standard output");
}

bool StandardOutput::Drain() noexcept {
  std::string_view bytes(pbase(), pptr());
  setp(pbase(), epptr());
  while (!bytes.empty()) {
    const ssize_t count = write(STDOUT_FILENO, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {  // Whoever shares the pipe has made it non-blocking.
      pollfd output = {.fd = STDOUT_FILENO, .events = POLLOUT};
      poll(&output, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace ablate
