// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Ownership of verbs objects. A step that must work throws, which fails the test.
#ifndef SLUICE_TESTS_OWNED_H
#define SLUICE_TESTS_OWNED_H

#include <infiniband/verbs.h>

#include <cerrno>
#include <memory>
#include <string>

namespace sluice::test
{

// As a default argument, the place of the call.
struct Where {
    Where(const char *file = __builtin_FILE(), int line = __builtin_LINE()) : file(file), line(line)
    {
    }
    const char *file;
    int line;
};

[[noreturn]] void fail(const std::string &why, Where where = {});

// Takes the result of a call that returns an errno, or -1 and sets errno.
void must(int result, Where where = {});

// Fails the test if the object cannot be destroyed.
struct Destroy {
    void operator()(ibv_ah *ah) const;
    void operator()(ibv_comp_channel *channel) const;
    void operator()(ibv_context *context) const;
    void operator()(ibv_cq *cq) const;
    void operator()(ibv_dm *dm) const;
    void operator()(ibv_mr *mr) const;
    void operator()(ibv_mw *mw) const;
    void operator()(ibv_pd *pd) const;
    void operator()(ibv_qp *qp) const;
    void operator()(ibv_srq *srq) const;
    void operator()(ibv_td *td) const;
    void operator()(ibv_xrcd *xrcd) const;
};

template <class T>
using Owned = std::unique_ptr<T, Destroy>;

template <class T>
Owned<T> own(T *created, Where where = {})
{
    must(created ? 0 : -1, where);
    return Owned<T>(created);
}

// The errno of a creation, or 0 if it worked.
template <class T>
int refusal(T *created)
{
    return Owned<T>(created) ? 0 : errno;
}

} // namespace sluice::test

#endif
