// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// GoogleTest passes when its filter names a test that does not exist. With this file it fails.
#include <gtest/gtest.h>

#include <fnmatch.h>

#include <sstream>

namespace sluice::test
{
namespace
{

bool selects_a_test(const std::string &pattern)
{
    const testing::UnitTest &program = *testing::UnitTest::GetInstance();

    for (int suite = 0; suite < program.total_test_suite_count(); suite++)
        for (int index = 0; index < program.GetTestSuite(suite)->total_test_count(); index++) {
            const testing::TestInfo &test = *program.GetTestSuite(suite)->GetTestInfo(index);
            const std::string name = std::string(test.test_suite_name()) + "." + test.name();

            if (test.should_run() && !fnmatch(pattern.c_str(), name.c_str(), 0))
                return true;
        }
    return false;
}

class FilterCheck : public testing::EmptyTestEventListener
{
    void OnTestProgramStart(const testing::UnitTest & /*program*/) override
    {
        const std::string filter = GTEST_FLAG_GET(filter);
        const std::string wanted = filter.substr(0, filter.find('-'));
        std::istringstream patterns(wanted.empty() ? "*" : wanted);

        for (std::string pattern; std::getline(patterns, pattern, ':');)
            if (!pattern.empty() && !selects_a_test(pattern)) {
                std::cerr << "No test to run matches '" << pattern << "'\n";
                std::exit(2);
            }
    }
};

[[gnu::constructor]] void add_filter_check()
{
    testing::UnitTest::GetInstance()->listeners().Append(new FilterCheck);
}

} // namespace
} // namespace sluice::test
