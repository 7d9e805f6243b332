/* From libclang's cursors to the tree of a body. */
#include "scan/scanner.h"

#include "base/words.h"
#include "model/body.h"

#include <string.h>

typedef struct {
    scanner *scan;
    arena *memory;
    GHashTable *types;     /* libclang's pointer -> c_type */
    GHashTable *variables; /* CXCursor -> c_variable */
    GHashTable *callees;   /* name -> c_callee */
    GArray *children;      /* CXCursor: a stack, with those of each open node */
    GQueue unread;         /* CXCursor: definitions that a body has named */
    c_body *body;
} body_reader;

static const c_type no_type = {.kind = TYPE_VOID};

static c_node *read_node(body_reader *in, CXCursor cursor);

/* ---- What nodes refer to ---- */

/* libclang shows a parameter that was written as an array as one, and so all that is made of it. */
static const c_type *type_of(body_reader *in, CXCursor cursor, bool may_be_array)
{
    CXType type = clang_getCanonicalType(clang_getCursorType(cursor));
    bool decays = !may_be_array && is_array(type);
    void *key = (char *)type.data[0] + (decays ? 8 : 0); /* lower bits hold its qualifiers */
    if (type.kind == CXType_Invalid || type.kind == CXType_Unexposed)
        return &no_type;
    if (!g_hash_table_contains(in->types, key)) {
        g_hash_table_insert(in->types, key, (void *)read_type(in->scan, type, decays));
        finish_types(in->scan);
    }
    return g_hash_table_lookup(in->types, key);
}

static c_variable *variable_of(body_reader *in, CXCursor declaration)
{
    declaration = clang_getCanonicalCursor(declaration);
    c_variable *variable = g_hash_table_lookup(in->variables, &declaration);
    if (variable)
        return variable;
    CXCursor *key = ARENA_NEW(in->memory, CXCursor);
    *key = declaration;
    variable = ARENA_NEW(in->memory, c_variable);
    const c_type *type = type_of(in, declaration, declaration.kind != CXCursor_ParmDecl);
    *variable = (c_variable){take_string(in->memory, clang_getCursorSpelling(declaration)),
                             type,
                             -1,
                             .is_static = clang_Cursor_hasVarDeclGlobalStorage(declaration) == 1,
                             .is_thread_local = clang_getCursorTLSKind(declaration) != CXTLS_None,
                             .is_addressed = type->kind == TYPE_ARRAY || type->kind == TYPE_RECORD,
                             .has_cleanup = clang_Cursor_hasAttrs(declaration)};
    g_hash_table_add(in->scan->unit->variables,
                     variable->is_static ? (void *)variable->name
                                         : arena_printf(in->memory, "%s %s",
                                                        in->body->function->name, variable->name));
    g_hash_table_insert(in->variables, key, variable);
    return variable;
}

static const c_callee *callee_of(body_reader *in, CXCursor declaration)
{
    const char *name = take_string(in->memory, clang_getCursorSpelling(declaration));
    c_callee *callee = g_hash_table_lookup(in->callees, name);
    if (callee)
        return callee;
    callee = ARENA_NEW(in->memory, c_callee);
    *callee =
        (c_callee){arena_printf(in->scan->memory, "%s", name), origin_of(in->scan, declaration),
                   arena_list(in->memory), clang_Cursor_isVariadic(declaration),
                   read_traits(in->scan, declaration) & TRAIT_NORETURN};
    g_hash_table_insert(in->callees, (void *)name, callee);
    for (int i = 0; i < clang_Cursor_getNumArguments(declaration); i++) {
        CXCursor cursor = clang_Cursor_getArgument(declaration, (unsigned)i);
        c_parameter *parameter = ARENA_NEW(in->memory, c_parameter);
        parameter->name = take_string(in->memory, clang_getCursorSpelling(cursor));
        parameter->type = type_of(in, cursor, false);
        parameter->array_length =
            spell_array_length(in->memory, clang_getCanonicalType(clang_getCursorType(cursor)));
        g_ptr_array_add(callee->parameters, parameter);
    }
    if (g_hash_table_contains(in->scan->unit->definitions, name)) {
        CXCursor *definition = ARENA_NEW(in->memory, CXCursor);
        *definition = clang_getCursorDefinition(declaration);
        g_queue_push_tail(&in->unread, definition);
    }
    return callee;
}

/* ---- Nodes ---- */

/** The children of a cursor, on the reader's stack. */
typedef struct {
    guint first, count;
} family;

static enum CXChildVisitResult push_child(CXCursor cursor, CXCursor parent, void *children)
{
    (void)parent;
    g_array_append_val((GArray *)children, cursor);
    return CXChildVisit_Continue;
}

static family push_children(body_reader *in, CXCursor cursor)
{
    guint first = in->children->len;
    clang_visitChildren(cursor, push_child, in->children);
    return (family){first, in->children->len - first};
}

static CXCursor child_of(const body_reader *in, family children, guint index)
{
    return index < children.count ? g_array_index(in->children, CXCursor, children.first + index)
                                  : clang_getNullCursor();
}

static c_node *new_node(body_reader *in, code_kind kind, guint count, const c_node *like)
{
    c_node *node = ARENA_NEW(in->memory, c_node);
    *node = (c_node){kind, .count = count, .type = like->type, .where = like->where,
                     .parts = arena_allocate(in->memory, count * sizeof(c_node *))};
    return node;
}

static c_node *read_parts(body_reader *in, c_node *node, family children)
{
    node->parts = arena_allocate(in->memory, children.count * sizeof(c_node *));
    for (guint i = 0; i < children.count; i++) {
        CXCursor child = child_of(in, children, i);
        if (clang_isExpression(child.kind) || clang_isStatement(child.kind) ||
            child.kind == CXCursor_VarDecl) {
            c_node *part = read_node(in, child);
            node->parts[node->count++] = part;
        }
    }
    return node;
}

static c_node *read_constant(c_node *node, CXCursor cursor)
{
    CXEvalResult result = clang_Cursor_Evaluate(cursor);
    if (result && clang_EvalResult_getKind(result) == CXEval_Int) {
        node->kind = CODE_NUMBER;
        node->number = clang_EvalResult_getAsLongLong(result);
    }
    if (result)
        clang_EvalResult_dispose(result);
    return node;
}

static c_node *read_name(body_reader *in, c_node *node, CXCursor cursor)
{
    CXCursor declaration = clang_getCursorReferenced(cursor);
    if (declaration.kind == CXCursor_VarDecl || declaration.kind == CXCursor_ParmDecl) {
        node->kind = CODE_VARIABLE;
        node->variable = variable_of(in, declaration);
        node->type = node->variable->type;
    } else if (declaration.kind == CXCursor_FunctionDecl) {
        node->kind = CODE_FUNCTION;
        node->callee = callee_of(in, declaration);
        g_ptr_array_add(in->body->callees, (void *)node->callee);
    } else if (declaration.kind == CXCursor_EnumConstantDecl) {
        node->kind = CODE_NUMBER;
        node->number = clang_getEnumConstantDeclValue(declaration);
    }
    return node;
}

/* A call through the proxy does not run the body here, so it is a call of another function. */
static c_node *read_proxy(body_reader *in, c_node *node, CXCursor function)
{
    c_callee *proxy = ARENA_NEW(in->memory, c_callee);
    *proxy = *callee_of(in, clang_getCursorReferenced(function));
    proxy->name = proxy_call_name(in->scan->memory, proxy->name);
    node->kind = CODE_FUNCTION;
    node->callee = proxy;
    return node;
}

static bool is_addressable(const c_type *type)
{
    return type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY;
}

static c_node *read_member(body_reader *in, c_node *node, CXCursor cursor)
{
    c_node *owner = node->parts[0];
    node->text = take_string(in->memory, clang_getCursorSpelling(cursor));
    if (!is_identifier(node->text)) /* an anonymous struct or union adds nothing to a path */
        return owner;
    node->kind = CODE_MEMBER;
    node->where = owner->where;
    if (is_addressable(owner->type)) {
        node->parts[0] = new_node(in, CODE_ELEMENT, 1, owner);
        node->parts[0]->parts[0] = owner;
        node->parts[0]->type = owner->type->target;
    }
    const c_record *record = node->parts[0]->type->record;
    if (record && record->members->len > 0 && !record->is_union) {
        const c_member *last = record->members->pdata[record->members->len - 1];
        node->is_last_member = g_str_equal(last->name, node->text);
    }
    return node;
}

static c_node *read_unary(body_reader *in, c_node *node, CXCursor cursor, CXCursor operand)
{
    const char *operation = read_unary_operator(in->scan, cursor, operand, &node->is_postfix);
    c_node *inner = node->parts[0];
    if (operation[0] == '\0' && !node->is_postfix) /* __extension__ and its like */
        return inner;
    if (node->is_postfix || IS_ONE_OF(operation, "++", "--")) {
        c_node *step = new_node(in, CODE_ASSIGN, 2, inner);
        step->operation[0] = (char)(*operation ? *operation : '?');
        step->is_postfix = node->is_postfix;
        step->parts[0] = inner;
        step->parts[1] = new_node(in, CODE_NUMBER, 0, &(c_node){.type = &no_type});
        step->parts[1]->number = 1;
        return step;
    }
    node->kind = *operation == '*' ? CODE_ELEMENT : *operation == '&' ? CODE_ADDRESS : CODE_UNARY;
    node->operation[0] = *operation;
    if (*operation == '&' && inner->kind == CODE_VARIABLE)
        ((c_variable *)inner->variable)->is_addressed = true;
    if (*operation == '*')
        node->type = type_of(in, cursor, true);
    return node;
}

/* Only in an assignment is the left operand not converted to a value. */
static bool is_unconverted(body_reader *in, CXCursor cursor, const c_node *node)
{
    while (cursor.kind == CXCursor_ParenExpr) {
        family inside = push_children(in, cursor);
        cursor = child_of(in, inside, 0);
    }
    return cursor.kind != CXCursor_UnexposedExpr &&
           (node->kind == CODE_VARIABLE || node->kind == CODE_MEMBER || node->kind == CODE_ELEMENT);
}

static c_node *read_binary(body_reader *in, c_node *node, CXCursor cursor, family children)
{
    node->where = node->parts[0]->where;
    const char *operation =
        read_binary_operator(in->scan, node->where,
                             clang_getRangeStart(clang_getCursorExtent(child_of(in, children, 1))));
    bool is_compound = cursor.kind == CXCursor_CompoundAssignOperator;
    bool is_plain = !is_compound && (*operation == '\0' || g_str_equal(operation, "=")) &&
                    is_unconverted(in, child_of(in, children, 0), node->parts[0]);
    node->kind = is_compound || is_plain ? CODE_ASSIGN : CODE_BINARY;
    if (is_compound)
        node->operation[0] =
            (char)(strlen(operation) == 2 && operation[1] == '=' ? *operation : '?');
    else if (!is_plain)
        g_strlcpy(node->operation, operation, sizeof node->operation);
    return node;
}

/* libclang leaves out the clauses that a `for` lacks, so the semicolons tell which it has. */
static c_node *read_for(body_reader *in, const c_node *read)
{
    c_node *loop = new_node(in, CODE_LOOP, 4, read);
    loop->parts[3] = read->parts[read->count - 1];
    span from = read->where;
    for (guint i = 0, clause = 0; i + 1 < read->count; i++) {
        span to = read->parts[i]->where;
        if (read->count == 4 || to.file != from.file || to.offset <= from.offset) {
            clause = i == 0 && (read->count == 4 || read->parts[0]->kind == CODE_BLOCK ||
                                is_operation(read->parts[0], CODE_ASSIGN, ""))
                         ? 0
                         : clause + 1;
        } else {
            for (size_t at = from.offset; at < to.offset; at++)
                clause += from.file->text[at] == ';';
        }
        loop->parts[MIN(clause, 2)] = read->parts[i];
        from = to;
    }
    return loop;
}

static c_node *read_while(body_reader *in, const c_node *read, bool tests_after)
{
    c_node *loop = new_node(in, CODE_LOOP, 4, read);
    loop->is_postfix = tests_after;
    loop->parts[1] = read->parts[tests_after];
    loop->parts[3] = read->parts[!tests_after];
    return loop;
}

/* A designated initialiser is an unnamed kind of expression, with the value as its last child. */
static c_node *read_initialiser(body_reader *in, CXCursor cursor)
{
    family inside = cursor.kind == CXCursor_UnexposedExpr ? push_children(in, cursor) : (family){0};
    if (inside.count < 2 || clang_getCursorType(cursor).kind != CXType_Void)
        return read_node(in, cursor);
    const char *designator = "";
    for (guint i = 0; child_of(in, inside, i).kind == CXCursor_MemberRef; i++) {
        const char *name =
            take_string(in->memory, clang_getCursorSpelling(child_of(in, inside, i)));
        if (is_identifier(name))
            designator = arena_printf(in->memory, "%s.%s", designator, name);
    }
    c_node *value = read_node(in, child_of(in, inside, inside.count - 1));
    value->designator = designator;
    return value;
}

static c_node *read_list(body_reader *in, const c_node *read, family children)
{
    c_node *list = new_node(in, CODE_LIST, children.count, read);
    const GPtrArray *members = list->type->record ? list->type->record->members : NULL;
    for (guint i = 0; i < children.count; i++) {
        c_node *value = list->parts[i] = read_initialiser(in, child_of(in, children, i));
        const c_member *member = members && i < members->len ? members->pdata[i] : NULL;
        if (value->designator || !member || *member->name == '\0' ||
            (member->type->kind == TYPE_RECORD && value->type->kind != TYPE_RECORD))
            members = NULL; /* from here on, a position does not tell the member */
        if (!value->designator)
            value->designator = members ? arena_printf(in->memory, ".%s", member->name) : "";
    }
    return list;
}

static c_node *read_declaration(body_reader *in, c_node *node, CXCursor cursor)
{
    CXCursor initialiser = clang_Cursor_getVarDeclInitializer(cursor);
    c_node *declaration = new_node(in, CODE_DECLARE, 1, node);
    declaration->variable = variable_of(in, cursor);
    if (!clang_Cursor_isNull(initialiser) && !declaration->variable->is_static)
        declaration->parts[0] = read_node(in, initialiser);
    return declaration;
}

/* Keeps the last part, since those before it belong to a type. */
static c_node *keep_last(c_node *node, code_kind kind)
{
    node->kind = kind;
    node->parts += node->count - 1;
    node->count = 1;
    return node;
}

/* Which branch of a _Generic runs is not shown, but mostly only one has the type of the whole. */
static c_node *read_selection(body_reader *in, c_node *node, CXCursor cursor, family children)
{
    c_node *chosen = NULL;
    guint fitting = 0;
    for (guint i = 1; i < node->count && node->count == children.count; i++) {
        if (clang_equalTypes(clang_getCursorType(cursor),
                             clang_getCursorType(child_of(in, children, i)))) {
            chosen = node->parts[i];
            fitting++;
        }
    }
    in->body->is_partial |= fitting != 1;
    node->count = 0;
    return fitting == 1 ? chosen : node;
}

static c_node *with_kind(c_node *node, code_kind kind)
{
    node->kind = kind;
    return node;
}

/* Code that did not parse may lack any part, and is then a CODE_OTHER. */
static c_node *shape_node(body_reader *in, c_node *node, CXCursor cursor, family children)
{
    guint count = node->count;
    switch (cursor.kind) {
    case CXCursor_StmtExpr:
        if (count == 1)
            node->parts[0]->type = node->type;
        G_GNUC_FALLTHROUGH;
    case CXCursor_ParenExpr:
    case CXCursor_UnexposedExpr:
        if (count == 1 && children.count == 1)
            return node->parts[0];
        return count < children.count ? read_constant(node, cursor) : node; /* offsetof */
    case CXCursor_MemberRefExpr:
        return count == 1 ? read_member(in, node, cursor) : node;
    case CXCursor_ArraySubscriptExpr:
        return count == 2 && is_addressable(node->parts[0]->type) ? with_kind(node, CODE_ELEMENT)
                                                                  : node;
    case CXCursor_UnaryOperator:
        return count == 1 ? read_unary(in, node, cursor, child_of(in, children, 0)) : node;
    case CXCursor_BinaryOperator:
    case CXCursor_CompoundAssignOperator:
        return count == 2 ? read_binary(in, node, cursor, children) : node;
    case CXCursor_CStyleCastExpr:
        return count > 0 ? keep_last(node, CODE_CAST) : node;
    case CXCursor_CompoundLiteralExpr:
        return count > 0 ? keep_last(node, CODE_COMPOUND) : node;
    case CXCursor_CallExpr:
        return count > 0 ? with_kind(node, CODE_CALL) : node;
    case CXCursor_ConditionalOperator:
    case CXCursor_IfStmt:
        return count > 1 ? with_kind(node, CODE_IF) : node;
    case CXCursor_GenericSelectionExpr:
        return read_selection(in, node, cursor, children);
    case CXCursor_CompoundStmt:
        return with_kind(node, CODE_BLOCK);
    case CXCursor_ForStmt:
        return count > 0 && count <= 4 ? read_for(in, node) : node;
    case CXCursor_WhileStmt:
    case CXCursor_DoStmt:
        return count == 2 ? read_while(in, node, cursor.kind == CXCursor_DoStmt) : node;
    case CXCursor_SwitchStmt:
        return count == 2 ? with_kind(node, CODE_SWITCH) : node;
    case CXCursor_CaseStmt:
    case CXCursor_DefaultStmt:
        if (count > 1)
            read_constant(node->parts[0], child_of(in, children, 0));
        return count > 0 ? with_kind(node, CODE_CASE) : node;
    case CXCursor_LabelStmt:
        node->text = take_string(in->memory, clang_getCursorSpelling(cursor));
        return with_kind(node, CODE_LABEL);
    case CXCursor_ReturnStmt:
        return with_kind(node, CODE_RETURN);
    case CXCursor_BreakStmt:
        return with_kind(node, CODE_BREAK);
    case CXCursor_ContinueStmt:
        return with_kind(node, CODE_CONTINUE);
    case CXCursor_GotoStmt:
    case CXCursor_IndirectGotoStmt:
        node->text = take_string(in->memory, clang_getCursorSpelling(child_of(in, children, 0)));
        return with_kind(node, CODE_GOTO);
    default:
        return node;
    }
}

static c_node *read_node(body_reader *in, CXCursor cursor)
{
    enum CXCursorKind kind = cursor.kind;
    c_node *node = ARENA_NEW(in->memory, c_node);
    bool is_object = kind == CXCursor_MemberRefExpr || kind == CXCursor_ArraySubscriptExpr ||
                     kind == CXCursor_CompoundLiteralExpr || kind == CXCursor_InitListExpr;
    node->type = clang_isExpression(kind) ? type_of(in, cursor, is_object) : &no_type;
    /* Finding the start of a long chain of operators takes as long as the chain is. */
    if (kind != CXCursor_BinaryOperator)
        node->where = span_at(in->scan, clang_getCursorLocation(cursor));

    switch (kind) {
    case CXCursor_IntegerLiteral:
    case CXCursor_CharacterLiteral:
    case CXCursor_UnaryExpr: /* sizeof and _Alignof */
        return read_constant(node, cursor);
    case CXCursor_StringLiteral:
        node->text = take_string(in->memory, clang_getCursorSpelling(cursor));
        return with_kind(node, CODE_STRING);
    case CXCursor_DeclRefExpr:
        return read_name(in, node, cursor);
    case CXCursor_VarDecl:
        return read_declaration(in, node, cursor);
    case CXCursor_ConditionalOperator:
        if (unwrap_proxy(in->scan, &cursor))
            return read_proxy(in, node, cursor);
        break;
    default:
        break;
    }
    family children = push_children(in, cursor);
    node = kind == CXCursor_InitListExpr
               ? read_list(in, node, children)
               : shape_node(in, read_parts(in, node, children), cursor, children);
    g_array_set_size(in->children, children.first);
    return node;
}

/* ---- Bodies ---- */

static int compare_errors(const void *a, const void *b)
{
    span left = (*(c_error *const *)a)->where, right = (*(c_error *const *)b)->where;
    return compare_places(left, right);
}

static const c_error *find_error_in(const GPtrArray *sorted, span extent)
{
    guint low = 0, high = sorted->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (compare_places(((const c_error *)sorted->pdata[middle])->where, extent) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const c_error *first = low < sorted->len ? sorted->pdata[low] : NULL;
    bool is_inside =
        first && first->where.file == extent.file && first->where.offset < span_end(extent);
    return is_inside ? first : NULL;
}

static void read_body(body_reader *in, CXCursor definition)
{
    source_unit *unit = in->scan->unit;
    const char *name = take_string(in->memory, clang_getCursorSpelling(definition));
    const c_function *function = g_hash_table_lookup(unit->definitions, name);
    CXCursor code = body_of(definition);
    span extent = extent_of(in->scan, definition);
    if (!function || !extent.file || clang_Cursor_isNull(code) ||
        g_hash_table_contains(unit->bodies, name))
        return;
    in->body = ARENA_NEW(in->memory, c_body);
    const c_error *error = find_error_in(unit->errors, extent);
    *in->body = (c_body){function, arena_list(in->memory), arena_list(in->memory), NULL,
                         error,    error != NULL};
    g_hash_table_insert(unit->bodies, (void *)name, in->body);
    g_ptr_array_add(unit->body_list, in->body);
    for (int i = 0; i < clang_Cursor_getNumArguments(definition); i++) {
        c_variable *parameter = variable_of(in, clang_Cursor_getArgument(definition, (unsigned)i));
        parameter->parameter = i;
        parameter->has_cleanup = false;
        g_ptr_array_add(in->body->parameters, parameter);
    }
    in->body->code = read_node(in, code);
}

void read_bodies(scanner *scan, const GArray *definitions)
{
    g_autoptr(GHashTable) types = g_hash_table_new(NULL, NULL), variables = cursor_table_new();
    g_autoptr(GHashTable) callees = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(CXCursor));
    body_reader in = {scan,     scan->unit->scratch, types, variables, callees,
                      children, G_QUEUE_INIT,        NULL};
    g_ptr_array_sort(scan->unit->errors, compare_errors);
    for (guint i = 0; i < definitions->len; i++)
        read_body(&in, g_array_index(definitions, CXCursor, i));
    while (!g_queue_is_empty(&in.unread))
        read_body(&in, *(const CXCursor *)g_queue_pop_head(&in.unread));
}
