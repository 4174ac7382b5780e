#include <openssl/crypto.h>

#include <csignal>
#include <exception>
#include <iostream>
#include <string>

#include "client/render/note.h"
#include "client/render/standard_output.h"
#include "client/usage/command_line.h"
#include "common/base/error.h"
#include "common/rpc/channel.h"

namespace {

int Fail(const std::exception& error, int exit_code) {
  ablate::Note(std::string("ablate: ") + error.what());
  return exit_code;
}

}  // namespace

int main(int argc, char** argv) {
  // Or else OpenSSL frees its state at exit, while gRPC's threads may still be using it.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  ablate::UseSystemResolver();
  try {
    const ablate::StandardOutput output;
    const int exit_code = ablate::RunCommandLine({argv + 1, argv + argc});
    std::cout.flush();
    return exit_code;
  } catch (const ablate::PipeClosed&) {
    return 128 + SIGPIPE;  // What a shell reports where the signal is not ignored.
  } catch (const ablate::BadInput& error) {
    return Fail(error, ablate::kExitBadInput);
  } catch (const std::exception& error) {
    return Fail(error, ablate::kExitFailure);
  }
}
