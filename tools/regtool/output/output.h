// Results go to standard output, messages to standard error. Text from users and files passes
// through Printable, so that it cannot drive the terminal or break a table.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace planreg::regtool {

using Json = nlohmann::ordered_json;

// Control characters become escapes such as \x1b.
std::string Printable(std::string_view text);

// Each ends the line.
void PrintLine(std::string_view text = {});
void PrintJson(const Json& value);
void PrintMessage(std::string_view text);  // Keeps line breaks, for compiler logs.
void PrintWarning(std::string_view text);

std::string FormatTime(double time_ns);  // "21.4 us"; "-" if not finite.
std::string FormatBytes(double bytes);   // "1.5 MiB"
std::string FormatShare(double share);   // "98.7%"
std::string CountOf(size_t count, std::string_view noun);

class Table {
 public:
  // A heading that begins with '>' has its column aligned to the right.
  explicit Table(std::vector<std::string> headings);

  void AddRow(std::vector<std::string> cells);
  void Print(std::string_view indent = {}) const;

 private:
  std::vector<bool> aligns_right_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace planreg::regtool
