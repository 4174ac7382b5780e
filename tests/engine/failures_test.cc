// What only a GPU host can raise, with the words of LibTorch 2.10, cuBLAS and NCCL.

#include <c10/util/Exception.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/temporary_directory.h"
#include "worker/engine/distributed/addresses.h"
#include "worker/engine/distributed/group.h"
#include "worker/engine/runtime/device.h"
#include "worker/engine/runtime/failure.h"

namespace ablate {
namespace {

c10::DistBackendError NcclError(const std::string& text) {
  return {c10::SourceLocation{"", "", 0}, "NCCL error in: NCCLUtils.cpp:94, " + text};
}

TEST(Failures, EveryFormOfRunningOutOfMemoryIsOne) {
  for (const char* text :
       {"CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "CUDA error: out of memory", "CUDA driver error: out of memory",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "mixer.py:12: OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"}) {
    EXPECT_EQ(OutcomeOf(c10::Error(text, nullptr)), Outcome::kOutOfMemory) << text;
    EXPECT_EQ(OutcomeOf(BadInput(text)), Outcome::kOutOfMemory) << text;
  }
  for (const char* text :
       {"Cuda failure 2 'out of memory'", "Failed to CUDA calloc 10485760 bytes"}) {
    const auto error = NcclError(std::string("ncclUnhandledCudaError\nLast error:\n") + text);
    EXPECT_FALSE(BlamesPeer(error));
    EXPECT_EQ(OutcomeOf(error), Outcome::kOutOfMemory) << text;
  }
  EXPECT_EQ(OutcomeOf(std::bad_alloc()), Outcome::kOutOfMemory);
  EXPECT_EQ(OutcomeOf(Error("CUDA error: an illegal memory access was encountered")),
            Outcome::kCrashed);
  EXPECT_EQ(OutcomeOf(NcclError("Cuda failure 214 'uncorrectable ECC error encountered'")),
            Outcome::kCrashed);
}

TEST(Failures, NcclBlamesAPeerOnlyForTheNetwork) {
  for (const char* text :
       {"ncclSystemError: Error while creating shared memory segment /dev/shm/nccl-x (size "
        "9637888)",
        "ncclSystemError: Call to ibv_reg_mr failed with error Cannot allocate memory",
        "ncclInvalidUsage: Duplicate GPU detected"}) {
    EXPECT_FALSE(BlamesPeer(NcclError(text))) << text;
    EXPECT_TRUE(MessageOf(NcclError(text)).ends_with(text));
  }
  for (const char* text :
       {"ncclRemoteError: A call failed possibly due to a network error",
        "ncclSystemError: socketStartConnect: Connect to 10.0.0.2<4433> failed : No route to host",
        "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7, OpType=ALLREDUCE)"}) {
    EXPECT_TRUE(BlamesPeer(NcclError(text))) << text;
  }
}

TEST(Addresses, RanksOnOneHostUseLoopback) {
  EXPECT_EQ(InterfaceOf(AddressTowards("127.0.0.1")), "lo");
  EXPECT_THROW(InterfaceOf("no address"), Error);
}

TEST(Gpus, OneCountsUnlessItIsHiddenOnPurpose) {
  const test::TemporaryDirectory folder;
  const auto shows_after_adding = [&](const char* name) {
    folder.Write(name, "");
    return ShowsNvidiaGpu(folder.path(), nullptr);
  };
  EXPECT_FALSE(shows_after_adding("dev/nvidiactl"));
  EXPECT_FALSE(shows_after_adding("dev/dxg"));
  EXPECT_TRUE(shows_after_adding("usr/lib/wsl/lib/libcuda.so.1"));
  std::filesystem::remove(folder.path() / "dev/dxg");
  EXPECT_TRUE(shows_after_adding("dev/nvidia12"));
  for (const char* visible : {"0", "3,1", "GPU-1f", "MIG-2a"})
    EXPECT_TRUE(ShowsNvidiaGpu(folder.path(), visible)) << visible;
  for (const char* visible : {"", "-1", "NoDevFiles"})
    EXPECT_FALSE(ShowsNvidiaGpu(folder.path(), visible)) << visible;
}

}  // namespace
}  // namespace ablate
