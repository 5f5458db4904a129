// Reads and compares kernels' parameters. A descriptor always has its numbers, which models and
// reqs read. It has typed parameters too only where those numbers do not say it all.
#pragma once

#include <span>
#include <vector>

#include "lib/store/family.h"
#include "lib/store/records.h"
#include "planreg/configuration.h"

namespace planreg::internal {

Configuration ConfigurationOf(const Family& family, const schema::Descriptor& descriptor);
// The result views both arguments.
std::vector<TypedParameter> ParametersOf(const Family& family,
                                         const schema::Descriptor& descriptor);
std::vector<TypedParameter> ParametersOf(const Family& family,
                                         const schema::DescriptorT& descriptor);

// What a number with no stated type is: an integer if it is whole.
ParameterValue ValueOfNumber(double number);

// Two texts must be the same. Anything else matches by value: 16 is 16.0 and "16", and true is 1.
bool ValuesMatch(const ParameterValue& a, const ParameterValue& b);

// Whether both describe one kernel. A list of numbers alone may lack the other's booleans and
// texts, which format 1 could not hold.
bool AreSameParameters(std::span<const TypedParameter> a, std::span<const TypedParameter> b);

}  // namespace planreg::internal
