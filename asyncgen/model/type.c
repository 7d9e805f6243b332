#include "model/type.h"

bool type_has_alias(const c_type *type, const char *alias)
{
    return type->aliases &&
           g_ptr_array_find_with_equal_func(type->aliases, alias, g_str_equal, NULL);
}

bool type_is_integer(const c_type *type)
{
    return type->kind == TYPE_SIGNED || type->kind == TYPE_UNSIGNED || type->kind == TYPE_CHAR;
}

bool type_is_data_pointer(const c_type *type)
{
    return type->kind == TYPE_POINTER && type->target->kind != TYPE_FUNCTION;
}

bool type_points_to_char(const c_type *type)
{
    return type->kind == TYPE_POINTER && type->target->kind == TYPE_CHAR &&
           !type->target->is_volatile;
}

bool type_points_to_record(const c_type *type, const char *tag)
{
    return type->kind == TYPE_POINTER && type->target->kind == TYPE_RECORD &&
           !type->target->is_const && g_str_equal(type->target->record->tag, tag);
}

bool type_is_future(const c_type *type)
{
    return type_points_to_record(type, "async_future");
}

bool type_holds_pointer(const c_type *type)
{
    if (type->kind == TYPE_ARRAY)
        return type_holds_pointer(type->target);
    return type->kind == TYPE_RECORD ? type->record->holds_pointer : type_is_data_pointer(type);
}

bool type_holds_function(const c_type *type)
{
    if (type->kind == TYPE_ARRAY)
        return type_holds_function(type->target);
    return type->kind == TYPE_RECORD ? type->record->holds_function
                                     : type->kind == TYPE_POINTER && !type_is_data_pointer(type);
}

bool type_holds_const(const c_type *type)
{
    return type->is_const || (type->kind == TYPE_ARRAY && type_holds_const(type->target)) ||
           (type->kind == TYPE_RECORD && type->record->holds_const);
}

bool type_is_unassignable(const c_type *type)
{
    return type->kind == TYPE_RECORD && type->record->holds_const;
}

const char *declare(arena *memory, declarator type, const char *name)
{
    return g_strchomp(arena_printf(memory, "%s%s%s", type.before, name, type.after));
}

const char *declare_pointer(arena *memory, declarator type, const char *name)
{
    return arena_printf(memory, "%s*%s%s", type.before, name, type.after);
}
