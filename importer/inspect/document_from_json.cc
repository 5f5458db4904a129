// Builds a FlatBuffer from JSON by the schema's type tables, which also bound the recursion.
#include <flatbuffers/minireflect.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <nlohmann/json.hpp>

#include "importer/inspect/document_json.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"
#include "lib/store/format.h"

namespace planreg::importer {
namespace {

using flatbuffers::TypeTable;
using JsonValue = nlohmann::json;
using RecordOffset = flatbuffers::Offset<void>;

struct FieldType {
  flatbuffers::ElementaryType base;
  bool is_vector;
  const TypeTable* table;  // Of an enum, a struct or a table.

  FieldType(const TypeTable& parent, size_t field) {
    const flatbuffers::TypeCode code = parent.type_codes[field];
    base = static_cast<flatbuffers::ElementaryType>(code.base_type);
    is_vector = code.is_repeating != 0;
    table = code.sequence_ref >= 0 ? parent.type_refs[code.sequence_ref]() : nullptr;
  }

  bool is_inline() const {
    return base != flatbuffers::ET_STRING && !(table && table->st == flatbuffers::ST_TABLE);
  }
  size_t size() const { return flatbuffers::InlineSize(base, table); }
};

// Messages start with ": " or with a path, so that each level can put its own step before them.
template <typename Step>
Status Within(fmt::format_string<Step&> format, Step step, const Status& status) {
  return status.ok() ? status
                     : internal::Invalid("{}{}", fmt::format(format, step), status.message());
}

// Calls `read` with the number and the value of each field that is there.
template <typename Read>
Status ForEachField(const JsonValue& value, const TypeTable& type, const Read& read) {
  if (!value.is_object()) return internal::Invalid(": expected an object");
  const std::span names(type.names, type.num_elems);
  for (auto item = value.begin(); item != value.end(); ++item) {
    const size_t field = std::find(names.begin(), names.end(), item.key()) - names.begin();
    if (field == names.size())
      return internal::Invalid(": unknown field {}", internal::Quoted(item.key()));
    PLANREG_TRY(Within(".{}", names[field], read(field, *item)));
  }
  // No release added a field to a struct, or to the document's first five.
  const size_t required = &type == schema::DocumentTypeTable() ? 5
                          : type.st == flatbuffers::ST_STRUCT  ? names.size()
                                                               : 0;
  for (const char* name : names.first(required)) {
    if (!value.contains(name)) return internal::Invalid(": the field {} is missing", name);
  }
  return {};
}

// A number that JSON cannot hold, or its readers would round, stands in quotes.
template <typename T>
Status ReadJsonNumber(const JsonValue& value, char* out) {
  const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  std::conditional_t<std::is_integral_v<T>, T, double> number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    if (!std::is_integral_v<T>) return internal::Invalid(": expected a number");
    return internal::Invalid(": expected an integer from {} to {}", +std::numeric_limits<T>::min(),
                             +std::numeric_limits<T>::max());
  }
  const auto narrowed = static_cast<T>(number);
  if (std::isinf(narrowed) != std::isinf(number))
    return internal::Invalid(": the number is too large");
  std::memcpy(out, &narrowed, sizeof narrowed);
  return {};
}

// Writes a scalar or a struct as it lies in a record. The schemas number their enumerators from 0.
Status ReadInline(const JsonValue& value, const FieldType& type, char* out) {
  if (type.base == flatbuffers::ET_SEQUENCE) {
    return ForEachField(value, *type.table, [&](size_t field, const JsonValue& part) {
      return ReadInline(part, {*type.table, field}, out + type.table->values[field]);
    });
  }
  if (type.base == flatbuffers::ET_BOOL) {
    if (!value.is_boolean()) return internal::Invalid(": expected true or false");
    *out = value.get<bool>() ? 1 : 0;
    return {};
  }
  if (type.table && value.is_string()) {
    for (size_t i = 0; i < type.table->num_elems; ++i) {
      if (value == type.table->names[i]) return ReadInline(i, type, out);
    }
    return internal::Invalid(": unknown word {}", internal::Quoted(value.get<std::string>()));
  }
  static constexpr Status (*kReaders[])(const JsonValue&, char*) = {
      ReadJsonNumber<int8_t>,   ReadJsonNumber<uint8_t>,  ReadJsonNumber<int16_t>,
      ReadJsonNumber<uint16_t>, ReadJsonNumber<int32_t>,  ReadJsonNumber<uint32_t>,
      ReadJsonNumber<int64_t>,  ReadJsonNumber<uint64_t>, ReadJsonNumber<float>,
      ReadJsonNumber<double>};
  // Printing a list could recurse without bound.
  return kReaders[type.base - flatbuffers::ET_CHAR](value.is_primitive() ? value : JsonValue(),
                                                    out);
}

class RecordBuilder {
 public:
  Result<schema::DocumentT> Build(const JsonValue& value) {
    RecordOffset root;
    PLANREG_TRY(Within("{}", "document", AddTable(value, *schema::DocumentTypeTable(), &root)));
    builder_.Finish(root);
    schema::DocumentT document;
    schema::GetDocument(builder_.GetBufferPointer())->UnPackTo(&document);
    return document;
  }

 private:
  // Text that is not UTF-8 is a list of bytes.
  Status AddTableOrText(const JsonValue& value, const FieldType& type, RecordOffset* out) {
    if (type.table) return AddTable(value, *type.table, out);
    if (!value.is_string() && !value.is_array()) return internal::Invalid(": expected text");
    std::string bytes = value.is_string() ? value.get<std::string>() : "";
    for (size_t i = 0; value.is_array() && i < value.size(); ++i) {
      if (!value[i].is_number_unsigned() || value[i].get<uint64_t>() > 255)
        return internal::Invalid(": expected text");
      bytes += static_cast<char>(value[i].get<uint64_t>());
    }
    *out = builder_.CreateString(bytes).Union();
    return {};
  }

  Status AddVector(const JsonValue& value, const FieldType& type, RecordOffset* out) {
    if (!value.is_array()) return internal::Invalid(": expected a list");
    std::vector<RecordOffset> offsets;
    std::string bytes(type.is_inline() ? value.size() * type.size() : 0, '\0');
    for (size_t i = 0; i < value.size(); ++i) {
      PLANREG_TRY(Within("[{}]", i,
                         type.is_inline()
                             ? ReadInline(value[i], type, &bytes[i * type.size()])
                             : AddTableOrText(value[i], type, &offsets.emplace_back())));
    }
    if (bytes.empty()) {
      *out = builder_.CreateVector(offsets).Union();
      return {};
    }
    builder_.PreAlign(bytes.size(), alignof(double));
    builder_.PushBytes(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    *out = builder_.PushElement(static_cast<flatbuffers::uoffset_t>(value.size()));
    return {};
  }

  // The schemas hold structs only in vectors.
  Status AddTable(const JsonValue& value, const TypeTable& table, RecordOffset* out) {
    if (builder_.GetSize() > FLATBUFFERS_MAX_BUFFER_SIZE / 2)
      return internal::Invalid(": it is too large");
    std::map<flatbuffers::voffset_t, RecordOffset> offsets;
    // Records are little-endian, so a narrower scalar is the start of one of these.
    std::map<flatbuffers::voffset_t, uint64_t> scalars;
    PLANREG_TRY(ForEachField(value, table, [&](size_t field, const JsonValue& part) {
      const FieldType type(table, field);
      const flatbuffers::voffset_t place = flatbuffers::FieldIndexToOffset(field);
      if (type.is_vector) return AddVector(part, type, &offsets[place]);
      if (type.is_inline()) return ReadInline(part, type, reinterpret_cast<char*>(&scalars[place]));
      return type.table && part.is_null() ? Status() : AddTableOrText(part, type, &offsets[place]);
    }));
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (const auto& [place, offset] : offsets) builder_.AddOffset(place, offset);
    for (const auto& [place, bits] : scalars) builder_.AddElement(place, bits);
    *out = builder_.EndTable(start);
    return {};
  }

  flatbuffers::FlatBufferBuilder builder_;
};

}  // namespace

Result<schema::DocumentT> DocumentFromJson(std::string_view text) {
  JsonValue value;
  try {
    value = JsonValue::parse(text);
  } catch (const JsonValue::exception& error) {
    const std::string_view message = error.what();
    return internal::Invalid("not the output of dump --json: {:.200}",
                             message.substr(message.find(']') + 2));
  }
  const auto version = value.find("format_version");
  if (version != value.end() && version->is_number_unsigned() &&
      *version > internal::kFormatVersion) {
    return internal::Error(StatusCode::kNewerFormat, "it has format {}, and this release writes {}",
                           version->get<uint64_t>(), internal::kFormatVersion);
  }
  return RecordBuilder().Build(value);
}

}  // namespace planreg::importer
