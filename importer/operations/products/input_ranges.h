// Chooses the distribution of each input of a problem. The data and the tolerances both follow
// from this choice.
#pragma once

#include <map>
#include <string_view>

#include "importer/operations/products.h"
#include "importer/operations/tensors/distribution.h"
#include "planreg/problem.h"

namespace planreg::importer {

// By tensor name.
using InputRanges = std::map<std::string_view, Distribution>;

InputRanges ChooseInputRanges(const Problem& problem);

// The root mean square of the product's sums.
double TypicalSum(const InputRanges& ranges, const Product& product);

}  // namespace planreg::importer
