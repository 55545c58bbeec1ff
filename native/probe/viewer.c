/* Keeps stages loaded, and describes where each holds a 2-gram and how a lookup gets there.
 *
 *     viewer HISTORY STAGE STATIC [STAGE STATIC ...]
 *
 * A line "INDEX FIRST SECOND FOLLOWER" on stdin is answered by a line of JSON. */
#include <string.h>

#include "probe/view.h"

#define VIEWS(X) X(nocopy) X(outermap) X(innervector) X(precheck) X(tuned)
#define DECLARE(name)                   \
    extern const wb_stage stage_##name; \
    void view_##name(const wb_drafter *drafter, question asked);
#define ENTRY(name) {&stage_##name, view_##name},
VIEWS(DECLARE)

static const struct {
    const wb_stage *stage;
    view_fn show;
} views[] = {VIEWS(ENTRY)};

typedef struct {
    wb_drafter *drafter;
    view_fn show;
} loaded;

static loaded load(const char *name, const char *path, const int32_t *history, size_t length) {
    for (size_t i = 0; i < sizeof views / sizeof *views; i++) {
        if (strcmp(views[i].stage->name, name) != 0) continue;
        wb_job job = {0};
        wb_drafter *drafter = open_drafter(views[i].stage, path);
        must(wb_drafter_append(drafter, history, length, &job), &job);
        return (loaded){drafter, views[i].show};
    }
    fprintf(stderr, "there is no view of %s\n", name);
    exit(1);
}

int main(int argc, char **argv) {
    if (argc < 4 || argc % 2) return fputs("viewer.c says how to call this\n", stderr), 2;
    size_t length, count = (size_t)argc / 2 - 1, index;
    int32_t *history = read_tokens(argv[1], &length);
    loaded *stages = calloc(count, sizeof *stages);
    if (!stages) return 1;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; i < count; i++) {
        stages[i] = load(argv[2 + 2 * i], argv[3 + 2 * i], history, length);
        puts("{}");
    }
    question asked;
    while (scanf("%zu %" SCNd32 " %" SCNd32 " %" SCNd32, &index, &asked.tokens[0], &asked.tokens[1],
                 &asked.follower) == 4 &&
           index < count) {
        putchar('{');
        stages[index].show(stages[index].drafter, asked);
        puts("}");
    }
    return 0;
}
