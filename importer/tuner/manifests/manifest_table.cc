#include "importer/tuner/manifests/manifest_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "importer/readers/text/text_file.h"
#include "importer/tuner/manifests/embedded.h"
#include "lib/base/error.h"

namespace planreg::importer {
namespace {

using internal::Error;

constexpr size_t kMaxFamilyFileBytes = size_t{1} << 22;
constexpr size_t kMaxFragments = 64;
constexpr size_t kMaxManifestEntries = 4096;
constexpr ptrdiff_t kMaxManifestDots = 4096;

// Moving nodes keeps their file and line, which copying does not.
void MergeTables(toml::table&& later, bool is_top, toml::table* merged) {
  for (auto&& [key, node] : later) {
    toml::node* earlier = merged->get(key);
    if (earlier && earlier->is_table() && node.is_table()) {
      MergeTables(std::move(*node.as_table()), false, earlier->as_table());
    } else if (is_top && key != "directions" && earlier && earlier->is_array() && node.is_array()) {
      for (toml::node& item : *node.as_array()) {
        item.visit([&](auto& typed) {
          earlier->as_array()->push_back(std::move(typed), toml::preserve_source_value_flags);
        });
      }
    } else {
      node.visit(
          [&, name = key](auto& typed) { merged->insert_or_assign(name, std::move(typed)); });
    }
  }
}

Result<toml::table> ParseToml(const std::string& text, const std::string& path) {
  // Each dot in a key nests a table, and toml++ recurses through those without a limit.
  if (std::count(text.begin(), text.end(), '.') > kMaxManifestDots) {
    return Error(StatusCode::kLimitExceeded, "{}: a manifest may hold {} dots at most", path,
                 kMaxManifestDots);
  }
  try {
    return toml::parse(text, path);
  } catch (const toml::parse_error& error) {
    return internal::Invalid("{}:{}: {}", path, error.source().begin.line, error.description());
  }
}

// A fragment that is reached twice counts once, which also ends any cycle.
Status MergeFile(const FamilyFolder& folder, const std::string& name, std::set<std::string>* seen,
                 toml::table* merged) {
  if (!seen->insert(name).second) return {};
  if (seen->size() > kMaxFragments) {
    return Error(StatusCode::kLimitExceeded, "{}: more than {} files are included",
                 folder.PathOf(name), kMaxFragments);
  }
  PLANREG_ASSIGN(const std::string text, folder.Read(name));
  PLANREG_ASSIGN(toml::table table, ParseToml(text, folder.PathOf(name)));
  ManifestReader reader;
  for (const toml::node* fragment : reader.List(table.get("include"))) {
    const std::string fragment_name = reader.Text(fragment);
    PLANREG_TRY(reader.status());
    PLANREG_TRY(MergeFile(folder, fragment_name, seen, merged));
  }
  PLANREG_TRY(reader.status());
  table.erase("include");
  MergeTables(std::move(table), true, merged);
  return {};
}

}  // namespace

std::string FamilyFolder::PathOf(std::string_view name) const {
  if (name.starts_with("common/") || name.starts_with('/')) return std::string(name);
  return fmt::format("{}{}{}", folder_, folder_.ends_with('/') ? "" : "/", name);
}

Result<std::string> FamilyFolder::Read(std::string_view name) const {
  const std::string path = PathOf(name);
  if (!is_built_in_ && !name.starts_with("common/")) {
    return ReadDecodedFile(path, kMaxFamilyFileBytes);
  }
  for (const EmbeddedFile& file : EmbeddedFiles()) {
    if (file.path == path) return std::string(file.text);
  }
  return Error(StatusCode::kNotFound, "there is no built-in file {}", path);
}

Result<toml::table> ReadManifest(const FamilyFolder& folder) {
  std::set<std::string> seen;
  toml::table merged;
  PLANREG_TRY(MergeFile(folder, "family.toml", &seen, &merged));
  return merged;
}

void ManifestReader::Fail(const toml::node& node, std::string_view cause, StatusCode code) {
  if (!status_.ok()) return;
  const toml::source_region& source = node.source();
  status_ = Error(code, "{}:{}: {}", source.path ? *source.path : "family.toml", source.begin.line,
                  cause);
}

bool ManifestReader::IsSmallEnough(const toml::node& node, size_t entry_count) {
  if (entry_count <= kMaxManifestEntries) return true;
  Fail(node, fmt::format("a list or table may hold {} entries at most", kMaxManifestEntries),
       StatusCode::kLimitExceeded);
  return false;
}

void ManifestReader::AllowKeys(const toml::table& table,
                               std::initializer_list<std::string_view> keys) {
  for (const auto& [key, node] : table) {
    if (std::find(keys.begin(), keys.end(), key.str()) != keys.end()) continue;
    Fail(node,
         fmt::format("unknown key '{}'; the keys here are {}", key.str(), fmt::join(keys, ", ")));
  }
}

const toml::table& ManifestReader::Table(const toml::node* node) {
  if (node && !node->is_table()) Fail(*node, "expected a table");
  const toml::table* table = node ? node->as_table() : nullptr;
  return table && IsSmallEnough(*node, table->size()) ? *table : empty_;
}

std::vector<const toml::node*> ManifestReader::List(const toml::node* node) {
  if (!node) return {};
  if (!node->is_array()) return {node};
  if (!IsSmallEnough(*node, node->as_array()->size())) return {};
  std::vector<const toml::node*> items;
  for (const toml::node& item : *node->as_array()) items.push_back(&item);
  return items;
}

std::string ManifestReader::Text(const toml::node* node, std::string_view otherwise) {
  if (node && !node->is_string()) Fail(*node, "expected a string");
  return node && node->is_string() ? node->as_string()->get() : std::string(otherwise);
}

std::string ManifestReader::Expression(const toml::node* node, std::string_view otherwise) {
  if (node && node->is_integer()) return std::to_string(node->as_integer()->get());
  if (node && node->is_floating_point())
    return fmt::format("{:.17e}", node->as_floating_point()->get());
  if (node && node->is_boolean()) return node->as_boolean()->get() ? "1" : "0";
  // A long expression may span lines in the file, but is shown on one.
  std::string text;
  for (const char c : Text(node, otherwise)) {
    const bool is_space = c == ' ' || c == '\n' || c == '\r' || c == '\t';
    if (!is_space || (!text.empty() && text.back() != ' ')) text += is_space ? ' ' : c;
  }
  if (text.ends_with(' ')) text.pop_back();
  return text;
}

std::vector<std::string> ManifestReader::Expressions(const toml::node* node) {
  std::vector<std::string> texts;
  for (const toml::node* item : List(node)) texts.push_back(Expression(item, ""));
  return texts;
}

std::vector<NamedExpression> ManifestReader::NamedExpressions(const toml::node* node) {
  std::vector<NamedExpression> entries;
  for (const auto& [key, value] : Table(node)) {
    entries.push_back({std::string(key.str()), Expression(&value, "")});
  }
  return entries;
}

std::vector<int64_t> ManifestReader::Integers(const toml::node* node) {
  std::vector<int64_t> values;
  for (const toml::node* item : List(node)) {
    const int64_t value = item->value_exact<int64_t>().value_or(0);
    if (!item->is_integer() || value <= INT32_MIN || value > INT32_MAX)
      Fail(*item, "expected a 32-bit integer");
    values.push_back(value);
  }
  if (node && values.empty()) Fail(*node, "expected at least one value");
  return values;
}

bool ManifestReader::Flag(const toml::node* node) {
  if (node && !node->is_boolean()) Fail(*node, "expected true or false");
  return node && node->value_or(false);
}

}  // namespace planreg::importer
