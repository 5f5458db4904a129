#pragma once

#include <span>
#include <string_view>

namespace planreg::importer {

struct EmbeddedFile {
  std::string_view path;  // Under kernels/, without any folder below common/.
  std::string_view text;
};

// The built-in families' files, in a fixed order. The build generates the definition.
std::span<const EmbeddedFile> EmbeddedFiles();

}  // namespace planreg::importer
