find_package(OpenSSL REQUIRED)
ablate_library(ablate_digest SOURCES digest.cc stamp.cc PUBLIC ablate_core PRIVATE OpenSSL::Crypto)
