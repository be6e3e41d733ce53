#include "command/tune/results.h"

#include <stdlib.h>

#include "command/present/policy_text.h"
#include "command/present/table.h"
#include "command/present/words.h"
#include "command/tune/candidate.h"
#include "command/tune/overlap.h"
#include "command/tune/trial.h"

static const char *remark_on(const struct tuning *tuning, const struct trial *trial) {
    if (trial->dropped)
        return trial_result(trial);
    if (trial == tuning->best)
        return "chosen";
    if (!tuning->best || tuning->best->milliseconds == 0)
        return "";
    double ratio = (double)trial->milliseconds / (double)tuning->best->milliseconds;
    return formatted("%.2fx%s", ratio,
                     ratio < 1 && !trial->without_shim ? ", within the noise" : "");
}

void results_print_table(FILE *out, const struct tuning *tuning, const char *margin) {
    struct table table = {.alignments = "rlrl"};
    table_add(&table, "run", "policy", "time", "result");
    for (size_t i = 0; i < tuning->count; i++) {
        const struct trial *trial = &tuning->trials[i];
        table_add(&table, formatted("%zu", i + 1), trial->label,
                  trial->dropped ? "" : trial_result(trial), remark_on(tuning, trial));
    }
    table_print(out, &table, margin);
    free(table.rows);
}

void results_print_policy(FILE *out, const struct tuning *tuning) {
    fputs("# Written by `mmshim tune` for:", out);
    for (char **word = tuning->command; *word; word++)
        fprintf(out, " %.200s", printable(*word));
    fputs("\n#\n", out);
    results_print_table(out, tuning, "# ");
    fputs("#\n", out);
    if (tuning->stopped)
        print_comment(out, "The tuning was stopped early, so a faster policy may be untried.");
    print_comment(out, "Each time is the best of at least %s. %s", counted(tuning->repeats, "run"),
                  tuning->same_output ? "Exit status and output were compared."
                                      : "Only the exit status was compared, not the output.");
    if (tuning->best->candidate.paging == PAGING_OVERLAP)
        print_comment_text(out, overlap_caution);
    fputc('\n', out);
    candidate_print(out, tuning, &tuning->best->candidate);
}
