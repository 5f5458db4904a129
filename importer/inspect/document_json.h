// A registry's records as JSON, with nothing lost. Both directions follow the type tables of
// schema/registry.fbs, so a new field needs no code here. FlatBuffers' own text form will not do,
// because it rounds floats.
#pragma once

#include <string>
#include <string_view>

#include "importer/inspect/registry_view.h"

namespace planreg::importer {

std::string DocumentToJson(const schema::DocumentT& document);

// A field that is left out takes its default, so that a dump outlives additions to the schema. An
// error names the path of the value at fault.
Result<schema::DocumentT> DocumentFromJson(std::string_view text);

// The records of a registry that holds only what is left in the view.
Result<schema::DocumentT> DocumentOfPart(const RegistryView& part);

}  // namespace planreg::importer
