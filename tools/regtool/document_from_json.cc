// Builds a FlatBuffer from JSON by the schema's type tables, which also bound the recursion.
#include <flatbuffers/minireflect.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <nlohmann/json.hpp>

#include "lib/base/error.h"
#include "lib/problem/words.h"
#include "lib/store/format.h"
#include "tools/regtool/document_json.h"

namespace planreg::regtool {
namespace {

using flatbuffers::ElementaryType;
using flatbuffers::TypeTable;
using internal::Invalid;
using JsonValue = nlohmann::json;
using RecordOffset = flatbuffers::Offset<void>;

struct FieldType {
  ElementaryType base;
  bool is_vector;
  const TypeTable* table;  // Of an enum, a struct or a table.

  FieldType(const TypeTable& parent, size_t field) {
    const flatbuffers::TypeCode code = parent.type_codes[field];
    base = static_cast<ElementaryType>(code.base_type);
    is_vector = code.is_repeating != 0;
    table = code.sequence_ref >= 0 ? parent.type_refs[code.sequence_ref]() : nullptr;
  }

  bool is_inline() const {
    return base != flatbuffers::ET_STRING && !(table && table->st == flatbuffers::ST_TABLE);
  }
  size_t size() const { return flatbuffers::InlineSize(base, table); }
};

// Messages start with ": " or with a path, so that each level can put its own step before them.
Status Within(std::string_view step, const Status& status) {
  return status.ok() ? status : Invalid("{}{}", step, status.message());
}

Status CheckFields(const JsonValue& value, const TypeTable& type) {
  if (!value.is_object()) return Invalid(": expected an object");
  const std::span names(type.names, type.num_elems);
  for (const char* name : names) {
    if (!value.contains(name)) return Invalid(": the field {} is missing", name);
  }
  if (value.size() == names.size()) return {};
  for (const auto& item : value.items()) {
    if (std::find(names.begin(), names.end(), item.key()) == names.end()) {
      return Invalid(": unknown field {}", internal::Quoted(item.key()));
    }
  }
  return {};
}

template <typename Float>
Status ReadJsonFloat(const JsonValue& value, char* out) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  static constexpr std::pair<const char*, double> kWords[] = {
      {"inf", kInfinity}, {"-inf", -kInfinity}, {"nan", kNan}, {"-nan", -kNan}, {"-0", -0.0}};
  std::optional<double> number;
  if (value.is_number()) {
    number = value.get<double>();
  } else {
    for (const auto& [word, meaning] : kWords) {
      if (value == word) number = meaning;
    }
  }
  if (!number) return Invalid(": expected a number");
  const auto narrowed = static_cast<Float>(*number);
  if (std::isfinite(*number) && !std::isfinite(narrowed))
    return Invalid(": the number is too large");
  std::memcpy(out, &narrowed, sizeof narrowed);
  return {};
}

// The schemas have no signed integers, and number their enumerators from 0.
Status ReadJsonInteger(const JsonValue& value, const FieldType& type, char* out) {
  std::optional<uint64_t> number;
  if (value.is_number_unsigned()) {
    number = value.get<uint64_t>();
  } else if (value.is_string() && type.table) {
    for (size_t i = 0; i < type.table->num_elems; ++i) {
      if (value == type.table->names[i]) number = i;
    }
    if (!number) return Invalid(": unknown word {}", internal::Quoted(value.get<std::string>()));
  } else if (value.is_string()) {
    const JsonValue digits = JsonValue::parse(value.get<std::string>(), nullptr, false);
    if (digits.is_number_unsigned()) number = digits.get<uint64_t>();
  }
  const uint64_t largest = ~uint64_t{0} >> (64 - 8 * type.size());
  if (!number || *number > largest) return Invalid(": expected an integer from 0 to {}", largest);
  std::memcpy(out, &*number, type.size());
  return {};
}

// Writes a scalar or a struct as it lies in a record.
Status ReadInline(const JsonValue& value, const FieldType& type, char* out) {
  switch (type.base) {
    case flatbuffers::ET_BOOL:
      if (!value.is_boolean()) return Invalid(": expected true or false");
      *out = value.get<bool>() ? 1 : 0;
      return {};
    case flatbuffers::ET_FLOAT:
      return ReadJsonFloat<float>(value, out);
    case flatbuffers::ET_DOUBLE:
      return ReadJsonFloat<double>(value, out);
    case flatbuffers::ET_SEQUENCE:
      PLANREG_TRY(CheckFields(value, *type.table));
      for (size_t i = 0; i < type.table->num_elems; ++i) {
        const char* name = type.table->names[i];
        const Status status =
            ReadInline(value[name], {*type.table, i}, out + type.table->values[i]);
        if (!status.ok()) return Within(fmt::format(".{}", name), status);
      }
      return {};
    default:
      return ReadJsonInteger(value, type, out);
  }
}

class RecordBuilder {
 public:
  Result<schema::DocumentT> Build(const JsonValue& value) {
    const Result<RecordOffset> root = AddTable(value, *schema::DocumentTypeTable());
    PLANREG_TRY(Within("document", root.status()));
    builder_.Finish(*root);
    schema::DocumentT document;
    schema::GetDocument(builder_.GetBufferPointer())->UnPackTo(&document);
    return document;
  }

 private:
  Result<RecordOffset> AddString(const JsonValue& value) {
    if (value.is_string())
      return builder_.CreateString(value.get_ref<const std::string&>()).Union();
    if (!value.is_array()) return Invalid(": expected text");
    std::string bytes;
    for (const JsonValue& byte : value) {
      if (!byte.is_number_unsigned() || byte.get<uint64_t>() > 255)
        return Invalid(": expected text");
      bytes += static_cast<char>(byte.get<uint64_t>());
    }
    return builder_.CreateString(bytes).Union();
  }

  Result<RecordOffset> AddReferenced(const JsonValue& value, const FieldType& type) {
    return type.table ? AddTable(value, *type.table) : AddString(value);
  }

  Result<RecordOffset> AddVector(const JsonValue& value, const FieldType& type) {
    if (!value.is_array()) return Invalid(": expected a list");
    std::vector<RecordOffset> offsets;
    std::string bytes;
    for (size_t i = 0; i < value.size(); ++i) {
      Status status;
      if (type.is_inline()) {
        bytes.resize(bytes.size() + type.size());
        status = ReadInline(value[i], type, &bytes[i * type.size()]);
      } else if (const Result<RecordOffset> item = AddReferenced(value[i], type); item.ok()) {
        offsets.push_back(*item);
      } else {
        status = item.status();
      }
      if (!status.ok()) return Within(fmt::format("[{}]", i), status);
    }
    if (bytes.empty()) return builder_.CreateVector(offsets).Union();
    builder_.PreAlign(bytes.size(), alignof(double));
    builder_.PushBytes(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    return RecordOffset(builder_.PushElement(static_cast<flatbuffers::uoffset_t>(value.size())));
  }

  // A scalar's bits, or an offset; 0 for a table that is left out.
  Result<uint64_t> ReadField(const JsonValue& value, const FieldType& type) {
    uint64_t bits = 0;
    if (!type.is_vector && type.is_inline()) {
      PLANREG_TRY(ReadInline(value, type, reinterpret_cast<char*>(&bits)));
    } else if (type.is_vector || !type.table || !value.is_null()) {
      PLANREG_ASSIGN(const RecordOffset offset,
                     type.is_vector ? AddVector(value, type) : AddReferenced(value, type));
      bits = offset.o;
    }
    return bits;
  }

  // The schemas hold structs only in vectors.
  Result<RecordOffset> AddTable(const JsonValue& value, const TypeTable& table) {
    PLANREG_TRY(CheckFields(value, table));
    if (builder_.GetSize() > FLATBUFFERS_MAX_BUFFER_SIZE / 2) return Invalid(": it is too large");
    std::vector<uint64_t> fields;
    for (size_t i = 0; i < table.num_elems; ++i) {
      const Result<uint64_t> field = ReadField(value[table.names[i]], {table, i});
      if (!field.ok()) return Within(fmt::format(".{}", table.names[i]), field.status());
      fields.push_back(*field);
    }
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (size_t i = 0; i < table.num_elems; ++i) {
      const FieldType type(table, i);
      const flatbuffers::voffset_t place = flatbuffers::FieldIndexToOffset(i);
      if (type.is_vector || !type.is_inline()) {
        builder_.AddOffset(place, RecordOffset(fields[i]));
      } else {
        // Records are little-endian, so a narrower scalar is the start of this one.
        builder_.AddElement<uint64_t>(place, fields[i]);
      }
    }
    return RecordOffset(builder_.EndTable(start));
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
    return Invalid("not the output of dump --json: {:.200}", message.substr(message.find(']') + 2));
  }
  const auto version = value.find("format_version");
  if (version != value.end() && version->is_number_unsigned() &&
      *version > internal::kFormatVersion) {
    return internal::Error(StatusCode::kNewerFormat, "it has format {}, and this release writes {}",
                           version->get<uint64_t>(), internal::kFormatVersion);
  }
  return RecordBuilder().Build(value);
}

}  // namespace planreg::regtool
