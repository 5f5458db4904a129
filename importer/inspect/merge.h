#pragma once

#include <span>
#include <string>

#include "lib/base/error.h"
#include "planreg/writer.h"

namespace planreg::importer {

// All that the files hold, whatever their order. Fails where two of them disagree.
inline Result<Writer> MergeRegistries(std::span<const std::string> paths) {
  Writer merged;
  for (const std::string& path : paths) {
    PLANREG_ASSIGN(const Writer input, Writer::Open(path));
    PLANREG_TRY(internal::At("cannot merge " + path, merged.Merge(input)));
  }
  return merged;
}

}  // namespace planreg::importer
