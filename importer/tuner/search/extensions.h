#pragma once

#include <string>
#include <vector>

#include "planreg/writer.h"

namespace planreg::importer {

// A problem whose traits go beyond those that a bucket was built with.
struct Variation {
  std::vector<Extension> extensions;  // What it exercises.
  Problem like;
};

// First one variation with all the extensions at once, which costs one compilation. Then, if there
// are several, one for each, to tell them apart where the first fails. Empty for a custom
// operation.
std::vector<Variation> VariationsOf(const Problem& like);

// "src_type == 'f16' && ..."
std::string TypesExpression(const Problem& problem);

}  // namespace planreg::importer
