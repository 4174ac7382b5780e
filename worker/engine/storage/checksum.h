#pragma once

#include "common/core/checksum.h"
