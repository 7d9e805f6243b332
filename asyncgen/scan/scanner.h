/* What the files of this layer share while one source is being read. */
#ifndef ASYNCGEN_SCAN_SCANNER_H
#define ASYNCGEN_SCAN_SCANNER_H

#include "model/body.h"
#include "scan/command.h"

#include <clang-c/Index.h>

/* Exists only in memory. It holds asyncrt.h, and stands in for generated headers. */
#define BUILTIN_FOLDER "/<asyncgen>"

/** The #include that first reached a file. */
typedef struct {
    c_header header;
    CXFile includer;
    bool is_in_system_header; /* the directive, not the file */
} inclusion;

typedef struct {
    source_unit *unit;
    arena *memory;
    CXTranslationUnit translation;
    CXFile main_file;
    GHashTable *files;      /* CXFile -> c_file */
    GHashTable *inclusions; /* CXFile -> inclusion */
    GHashTable *records;    /* CXCursor -> c_record */
    GHashTable *enums;      /* CXCursor -> the names of its enumerators */
    GQueue unread_records;  /* CXCursor: so far seen only behind pointers */
    GHashTable *prototypes; /* names of the functions declared so far */
    GHashTable *builtins;   /* names of the library functions that it declares differently */
    GHashTable *members;    /* names of the members used so far */
    GHashTable
        *system_files; /* CXFile -> whether it is the system's, of those that clang says are */
    const GPtrArray *include_folders; /* char: from -I, -iquote and -isystem */
    const struct compiler_view *view; /* or NULL */
} scanner;

/* ---- scanner.c ---- */

/** Copies and disposes of libclang's string. */
char *take_string(arena *memory, CXString string);

c_file *file_of(scanner *scan, CXFile file);
bool is_builtin_file(scanner *scan, CXFile file);

/** Returns whether a header's text has the name of an annotation that matters to its includers. */
bool mentions_annotation(const char *text);

/** Returns whether it is in a header whose comments and bodies are not read. */
bool is_in_system(scanner *scan, CXSourceLocation location);

/** Returns the file in which the cursor, or the macro call that makes it, is written. */
CXFile file_of_cursor(CXCursor cursor);

/** Returns the word or character at a location; within a macro's body, the macro's call. */
span span_at(scanner *scan, CXSourceLocation location);

/** Returns the text of a declaration, or of the macro call that makes it; NOWHERE for the system's.
 */
span extent_of(scanner *scan, CXCursor declaration);

/** If the expression is an ASYNC_PROXY(), replaces it by the function's name and returns true. */
bool unwrap_proxy(scanner *scan, CXCursor *expression);

/* ---- compiler.c ---- */

/** Flags that make libclang see what a compiler does. */
typedef struct compiler_view {
    GPtrArray *flags;         /* char: to come before the user's own */
    GPtrArray *folders;       /* char: where it looks for headers by itself */
    const char *clang_folder; /* with a clang's own headers, which is not among those; or NULL */
    const char *standard;
    const char *target; /* or NULL */
} compiler_view;

/** Runs `command`, a compiler with its flags, in `folder`, unless `answers` has its view already.
 * Returns NULL if it cannot be run, or does not answer as gcc and clang do. */
const compiler_view *ask_compiler(arena *memory, GHashTable *answers, const char *folder,
                                  const GPtrArray *command);

/** Lets a compiler that has no view say why, on standard error. */
void show_compiler_failure(const char *folder, const GPtrArray *command);

/* ---- flags.c ---- */

typedef struct {
    GPtrArray *needed;          /* char */
    GPtrArray *machine;         /* char: such as -march, which may name what only gcc knows */
    const compiler_view *view;  /* NULL leaves libclang its own */
    GPtrArray *include_folders; /* char */
    bool reads_only_declarations;
} parser_flags;

/** Picks from a compiler's flags those that bear on parsing. Reports why it cannot. */
bool choose_flags(source_unit *unit, const compile_command *command, const scan_settings *settings,
                  parser_flags *chosen);

/* ---- translation.c ---- */

/** Returns the parsed source, or reports why not and returns NULL. With an `epilogue`, that is read
 * after the source, and bodies are skipped. */
CXTranslationUnit parse_source(source_unit *unit, CXIndex index, const parser_flags *flags,
                               const char *epilogue);

/* ---- stack.c ---- */

/** From now on, an overflow of the stack ends the program with an error about this unit.
 * Call it after clang_createIndex(), which installs a handler of its own. */
void guard_stack(const source_unit *unit);

/* ---- errors.c ---- */

/** Notes the parser's errors. Returns false, having reported why, if they cut the parse short. */
bool read_parse_errors(scanner *scan, bool may_lack_headers);

/* ---- tokens.c ---- */

/** Reads the file's comments and directives, and for the source what looks like definitions. */
void read_tokens(scanner *scan, CXFile file);

/* ---- functions.c ---- */

c_function *read_function(scanner *scan, CXCursor cursor);

/** Returns only the TRAIT_ bits, for a function that is merely called. */
unsigned read_traits(scanner *scan, CXCursor cursor);

callee_origin origin_of(scanner *scan, CXCursor function);

/** Returns a null cursor for a prototype. */
CXCursor body_of(CXCursor function);

/* ---- bodies.c ---- */

/** Reads the bodies of a list of cursors, and those of the user's functions that they name. */
void read_bodies(scanner *scan, const GArray *definitions);

/* ---- operators.c ---- */

/* Each returns "" if the operator is a comma, or cannot be told. */
const char *read_binary_operator(scanner *scan, span left_start, CXSourceLocation right_start);
const char *read_unary_operator(scanner *scan, CXCursor cursor, CXCursor operand, bool *is_postfix);

/* ---- types.c ---- */

GHashTable *cursor_table_new(void);

/** With `as_parameter`, an array or a function becomes a pointer. Call finish_types() after. */
const c_type *read_type(scanner *scan, CXType type, bool as_parameter);
void finish_types(scanner *scan);

bool is_array(CXType type);

/** Returns the typedef that `type` is written as, or a null cursor. */
CXCursor typedef_of(CXType type);

/* ---- declarators.c ---- */

/** Spells the type of a parameter or a result, and adds to `needs`. */
declarator spell_type(scanner *scan, CXType type, type_needs *needs);

/** Returns what stands in an array's brackets, or NULL if nothing does, or it is no array. */
const char *spell_array_length(arena *memory, CXType type);

/* ---- headers.c ---- */

void note_inclusion(scanner *scan, CXCursor directive);

/** Marks the headers that lead to a declaration of `bool` or `true`, unless it is the system's. */
void note_own_bool(scanner *scan, CXCursor declaration);

/** Adds to `needs` the header to include for a declaration. Returns false if the source itself
 * holds the declaration. */
bool need_header_of(scanner *scan, CXCursor declaration, type_needs *needs);

#endif
