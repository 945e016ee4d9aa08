// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A short program for each mistake that strict mode finds, which can also do the right thing.
#ifndef SLUICE_TESTS_MISTAKES_H
#define SLUICE_TESTS_MISTAKES_H

#include <support/node.h>

namespace sluice::test
{

struct Mistake {
    std::string name;
    std::string kind;
    // What the finding must say, as a regular expression.
    std::string finding;
    bool works_by_default;
    // Returns whether the program got what it wanted.
    bool (*run)(const Node &near, const Node &far, bool corrected);
};

std::vector<Mistake> mistakes();

} // namespace sluice::test

#endif
