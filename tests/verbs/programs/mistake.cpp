// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Usage: mistake NAME|all [corrected]
// Makes one of the mistakes of mistakes.cpp on sluice0, or each, and says how it went.
#include "mistakes.h"

#include <cstdio>

int main(int count, char **words)
{
    const std::string name = count > 1 ? words[1] : "";
    const sluice::test::Node node("sluice0");
    int status = 2;

    for (const auto &mistake : sluice::test::mistakes()) {
        if (name != mistake.name && name != "all")
            continue;
        std::printf("%s: %s\n", mistake.name.c_str(),
                    mistake.run(node, node, count > 2) ? "worked" : "went wrong");
        status = 0;
    }
    if (status)
        std::fprintf(stderr, "mistake: there is none named '%s'\n", name.c_str());
    return status;
}
