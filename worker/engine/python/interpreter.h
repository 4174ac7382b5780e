#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "common/base/json.h"

// The embedded interpreter. The engine does not link Python: it loads it at the first call.
namespace ablate {

struct PythonAnswer {
  Json fields;
  std::vector<at::Tensor> tensors;
};

// Hands a request to python/ablate_mixer/_host.py. The tensors are shared, history included. It
// takes the interpreter's lock for the call alone, so a backward pass can run Python too.
//
// Throws BadInput with the traceback for an error in the user's code, std::bad_alloc if that ran
// out of memory, and Error if Python cannot be started.
PythonAnswer CallPython(const Json& request, const std::vector<at::Tensor>& tensors = {});

// Whether a call has started it.
bool PythonIsLoaded();

}  // namespace ablate
