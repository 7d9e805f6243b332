#include "cli/output.h"

#include <errno.h>

static void add_output(const planned_source *source, const char *extension, const char *text,
                       GPtrArray *outputs)
{
    arena *memory = source->unit->memory;
    output_file *output = ARENA_NEW(memory, output_file);
    *output =
        (output_file){output_path(memory, source->output_folder, source->path, extension), text};
    g_ptr_array_add(outputs, output);
}

static bool is_unchanged(const output_file *output)
{
    g_autofree char *old = NULL;
    return g_file_get_contents(output->path, &old, NULL, NULL) && g_str_equal(old, output->text);
}

/* It is renamed into place, so a parallel build never reads half a file. It can be made again, so
 * it is not worth a wait for the disk. */
void write_file(const output_file *output, diagnostics *log)
{
    g_autofree char *folder = g_path_get_dirname(output->path);
    g_autoptr(GError) error = NULL;
    if (diagnostics_failed(log))
        return;
    if (g_mkdir_with_parents(folder, 0777) != 0)
        report_error(log, NOWHERE, "cannot create the folder '%s': %s", folder, g_strerror(errno));
    else if (!g_file_set_contents_full(output->path, output->text, -1,
                                       G_FILE_SET_CONTENTS_CONSISTENT, 0666, &error))
        report_error(log, NOWHERE, "%s", error->message);
}

void write_output(const options *chosen, const GPtrArray *sources, diagnostics *log)
{
    g_autoptr(GPtrArray) code = g_ptr_array_new(), records = g_ptr_array_new();
    FOR_EACH (const planned_source, source, sources) {
        /* The launcher compiles the source itself if it finds nothing here. */
        if (chosen->label && !unit_uses_runtime(source->unit) &&
            g_hash_table_size(source->unit->proxied_names) == 0 &&
            source->unit->conditions->len == 0)
            continue;
        emit_unit(source->unit,
                  &(emit_target){source->output_folder, chosen->label, chosen->wants_anchor}, code);
        const char *target = output_path(source->unit->memory, source->output_folder, source->path,
                                         chosen->wants_stamp ? ".stamp" : ".c");
        if (chosen->wants_depfile)
            add_output(source, ".d", emit_depfile(source->unit, target), records);
        if (chosen->wants_stamp)
            add_output(source, ".stamp", "", records);
    }
    FOR_EACH (const output_file, output, code) {
        if (!chosen->wants_stamp || !is_unchanged(output))
            write_file(output, log);
    }
    FOR_EACH (const output_file, output, records)
        write_file(output, log);
}
