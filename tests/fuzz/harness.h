#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "planreg/selector.h"

namespace planreg::fuzz {

void Expect(bool holds, std::string_view promise);

// Whether the status is ok. A refusal must give its cause.
bool IsAccepted(const Status& status);

template <typename T>
T Expected(Result<T> result) {
  Expect(result.ok(), result.status().message());
  return *std::move(result);
}

// A folder that lasts as long as the process.
const std::filesystem::path& ScratchFolder();
// Returns the file's path.
std::string WriteScratchFile(std::string_view name, std::string_view contents);

// Writes the input's text up to its first form feed to `name`, and the rest to a file called "part"
// for it to include. Returns the first path.
std::string WriteFileAndPart(std::string_view name, std::string_view input);

// Selects, explains and resolves, with and without limits.
void UseSelector(const Selector& selector, const Problem& problem);

}  // namespace planreg::fuzz
