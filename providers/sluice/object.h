// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What all verbs objects share: how they are allocated, fail and die.
#pragma once

#include <pthread.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

namespace sluice
{

// Makes 'new' return null, with errno set, and keeps libstdc++ out of C programs.
struct HeapObject {
    static void *operator new(std::size_t size) noexcept { return std::malloc(size); }
    static void operator delete(void *object) noexcept { std::free(object); }
};

// The way out of a verb that returns a pointer.
inline std::nullptr_t fail(int error)
{
    errno = error;
    return nullptr;
}

// The handle of another context's object would name some other object in this one.
template <typename Context, typename Object>
bool is_in(const Context *context, const Object *object)
{
    return object && object->context == context;
}

// Events carry an object's address, so it must outlive those that the program has read.
template <typename Object>
void await_acknowledgements(Object &object, const uint32_t &acknowledged, uint32_t reported)
{
    pthread_mutex_lock(&object.mutex);
    while (static_cast<int32_t>(reported - acknowledged) > 0)
        pthread_cond_wait(&object.cond, &object.mutex);
    pthread_mutex_unlock(&object.mutex);
}

} // namespace sluice
