/* Compile-time comparisons of the shim's declarations with a vendor's. */
#pragma once

#include <cstddef>
#include <type_traits>

template <typename T, typename = void> constexpr size_t size_if_known = 0;
template <typename T>
constexpr size_t
    size_if_known<T, std::enable_if_t<std::is_object_v<T> && (sizeof(T) > 0)>> = sizeof(T);

/* Passed alike. The shim writes a handle as `void *` and an enum as `int`, and may declare only
 * the leading fields of a struct that it reads through a pointer. */
template <typename Ours, typename Theirs> constexpr bool same_kind() {
    if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
        using Our = std::remove_pointer_t<Ours>;
        using Their = std::remove_pointer_t<Theirs>;
        if constexpr (std::is_void_v<Our>)
            return true;
        else if constexpr (std::is_class_v<Our>)
            return std::is_class_v<Their> && size_if_known<Our> <= size_if_known<Their>;
        else
            return same_kind<Our, Their>();
    } else {
        return size_if_known<Ours> == size_if_known<Theirs> &&
               std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
               std::is_class_v<Ours> == std::is_class_v<Theirs> &&
               std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
    }
}

template <typename Ours> struct call;
template <typename Result, typename... Ours> struct call<Result(Ours...)> {
    template <typename Their, typename... Theirs> static constexpr bool is(Their (*)(Theirs...)) {
        if constexpr (sizeof...(Ours) == sizeof...(Theirs))
            return same_kind<Result, Their>() && (same_kind<Ours, Theirs>() && ...);
        return false;
    }
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): a parameter list
#define SAME_CALL(name, parameters) static_assert(call<int parameters>::is(name), #name);
#define SAME_VALUE(ours, theirs) static_assert((long long)(ours) == (long long)(theirs), #ours);
#define SAME_SIZE(ours, theirs) static_assert(sizeof(ours) == sizeof(theirs), #ours);
#define SAME_FIELD(ours, field, theirs, their_field)                                               \
    static_assert(offsetof(ours, field) == offsetof(theirs, their_field) &&                        \
                      sizeof(ours{}.field) == sizeof(theirs{}.their_field),                        \
                  #ours "." #field);
