// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Protection, parent and thread domains. Only the first kind exists in the kernel.
#pragma once

#include <infiniband/verbs.h>

#include <atomic>

#include "object.h"

namespace sluice
{

// A count of the users of an object that the kernel does not count for us.
using Users = std::atomic<unsigned>;

class Use
{
public:
    Use() = default;
    Use(const Use &) = delete;
    Use &operator=(const Use &) = delete;
    ~Use() { reset(nullptr); }

    void reset(Users *users)
    {
        if (users)
            ++*users;
        if (users_)
            --*users_;
        users_ = users;
    }

private:
    Users *users_ = nullptr;
};

struct Pd : ibv_pd, HeapObject {
    static Pd &of(ibv_pd *pd) { return *static_cast<Pd *>(pd); }

    // What an object created in this domain has to count itself in.
    Users *members() { return is_parent ? &users : nullptr; }

    bool is_parent = false;
    // Queues of a parent domain that has a thread domain take no locks.
    bool single_threaded = false;
    // The objects of a parent domain, or the parent domains of a protection domain.
    Users users = 0;
    Use protection_domain;
    Use thread_domain;
};

ibv_pd *alloc_pd(ibv_context *context) noexcept;
ibv_pd *alloc_parent_domain(ibv_context *context, ibv_parent_domain_init_attr *attr) noexcept;
int dealloc_pd(ibv_pd *pd) noexcept;
ibv_pd *import_pd(ibv_context *context, uint32_t handle) noexcept;
void unimport_pd(ibv_pd *pd) noexcept;
ibv_td *alloc_td(ibv_context *context, ibv_td_init_attr *attr) noexcept;
int dealloc_td(ibv_td *td) noexcept;

} // namespace sluice
