#pragma once

#include <span>
#include <string_view>

namespace planreg::importer {

struct EmbeddedFile {
  std::string_view path;  // Under importer/families.
  std::string_view text;
};

// The built-in families' files, sorted by path. The build generates the definition.
std::span<const EmbeddedFile> EmbeddedFiles();

}  // namespace planreg::importer
