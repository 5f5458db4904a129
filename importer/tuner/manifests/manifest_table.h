#pragma once

#include <toml++/toml.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "planreg/family_spec.h"

namespace planreg::importer {

// Where a family's files come from.
class FamilyFolder {
 public:
  FamilyFolder(std::string folder, bool is_built_in)
      : folder_(std::move(folder)), is_built_in_(is_built_in) {}

  bool is_built_in() const { return is_built_in_; }
  std::string PathOf(std::string_view name) const;
  Result<std::string> Read(std::string_view name) const;

 private:
  std::string folder_;
  bool is_built_in_;
};

// family.toml, with the fragments that it includes merged in.
Result<toml::table> ReadManifest(const FamilyFolder& folder);

// Reads typed values out of a manifest. It keeps the first error, with file and line, and gives
// empty values from then on, so that callers check once. A null node is an absent key.
class ManifestReader {
 public:
  const Status& status() const { return status_; }
  void Fail(const toml::node& node, std::string_view cause,
            StatusCode code = StatusCode::kInvalidArgument);

  // Fails on any other key, since that is usually a misspelling.
  void AllowKeys(const toml::table& table, std::initializer_list<std::string_view> keys);

  const toml::table& Table(const toml::node* node);
  // A lone value counts as a list of one.
  std::vector<const toml::node*> List(const toml::node* node);
  std::string Text(const toml::node* node, std::string_view otherwise = {});
  std::string Expression(const toml::node* node, std::string_view otherwise);
  std::vector<std::string> Expressions(const toml::node* node);
  std::vector<NamedExpression> NamedExpressions(const toml::node* node);
  std::vector<int64_t> Integers(const toml::node* node);
  bool Flag(const toml::node* node);

 private:
  bool IsSmallEnough(const toml::node& node, size_t entry_count);

  Status status_;
  toml::table empty_;
};

}  // namespace planreg::importer
