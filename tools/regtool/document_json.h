// A registry's records as JSON, with nothing lost. Fields are those of schema/registry.fbs.
// FlatBuffers' own text form will not do, because it rounds floats.
#pragma once

#include <string>
#include <string_view>

#include "planreg/status.h"
#include "schema/registry_generated.h"

namespace planreg::regtool {

std::string DocumentToJson(const schema::DocumentT& document);

// Every field must be there. An error names the path of the value at fault.
Result<schema::DocumentT> DocumentFromJson(std::string_view text);

}  // namespace planreg::regtool
