// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <cstdio>
#include <json-c/json_object.h>
#include <new>

#include "system.h"
#include "text.h"

namespace sluicectl
{

using Json = Owned<json_object, json_object_put>;

inline Json own(json_object *object)
{
    if (!object)
        throw std::bad_alloc();
    return Json(object);
}

inline Json string(const std::string &text)
{
    return own(json_object_new_string(printable(text).c_str()));
}

// An empty Json is null.
inline void set(const Json &object, const char *key, Json value)
{
    if (json_object_object_add(object.get(), key, value.release()))
        throw std::bad_alloc();
}

template <typename T>
Json array(const std::vector<T> &items, Json (*convert)(const T &))
{
    Json result = own(json_object_new_array());

    for (const auto &item : items)
        if (json_object_array_add(result.get(), convert(item).release()))
            throw std::bad_alloc();
    return result;
}

// On one line.
inline void print(const Json &value)
{
    const char *text = json_object_to_json_string_ext(value.get(), JSON_C_TO_STRING_PLAIN);

    if (!text)
        throw std::bad_alloc();
    std::puts(text);
}

} // namespace sluicectl
