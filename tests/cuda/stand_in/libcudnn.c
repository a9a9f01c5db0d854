/* A stand-in for the part of cuDNN's backend API that convolves, over the stand-in for the driver.
 *
 * It computes from the descriptors alone, and refuses what the manual refuses. Its heuristics rank first the engines
 * that must not be chosen, which give NaN.
 */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scheduler.h"

enum { SUCCESS, NOT_INITIALIZED = 1001, BAD_PARAM = 2000, NOT_SUPPORTED = 3000, EXECUTION_FAILED = 5000 };
enum { CONVOLUTION = 1, ENGINE, ENGINECFG, ENGINEHEUR, PLAN, FORWARD = 10, TO_FILTER, TO_DATA, GRAPH = 15, PACK, TENSOR };
enum { FLOAT, DOUBLE, HALF, BFLOAT16 = 9 };
enum { TENSOR_CORE = 1, DOWN_CONVERT = 2, REDUCED = 4, FFT = 8, NONDETERMINISTIC = 16, WINOGRAD = 32, STRICT_NAN = 512 };
enum { HANDLE, DATA_TYPE, INT64 = 3, REAL = 5, POINTER, MODE, HEUR_MODE, NUMERICAL = 11, NESTED = 15, BEHAVIOR = 19 };
enum { MOST_VALUES = 5, MOST_ATTRIBUTES = 8, ALIVE = 0x5AFE, X = 0, W, Y };

typedef struct { int notes, compiles, alignment, is_wrong, refuses_plan, refuses_launch; long workspace; } Engine;
static const Engine engines[] = {
    {WINOGRAD, .is_wrong = 1}, {FFT, .is_wrong = 1}, {DOWN_CONVERT, .is_wrong = 1}, {REDUCED, .is_wrong = 1},
    {1 << 20, .is_wrong = 1},  /* a note of a later version */
    {.compiles = 1, .is_wrong = 1}, {.workspace = 1L << 40}, {.refuses_plan = 1}, {.refuses_launch = 1},
    {NONDETERMINISTIC}, {TENSOR_CORE, .alignment = 16, .workspace = 131}, {0, .alignment = 16, .workspace = 4099},
    {STRICT_NAN},  /* the fallback */
};
enum { ENGINES = sizeof engines / sizeof *engines };

typedef struct { int name; long count, values[MOST_VALUES]; } Attribute;
typedef struct Descriptor {
    int life, kind, is_final, count;
    Attribute attributes[MOST_ATTRIBUTES];
    const Engine *engine;
    struct Descriptor *graph;
} Descriptor;

/* For each kind, its attributes: a name and a type. All are required. */
static const int schemas[][MOST_ATTRIBUTES][2] = {
    [CONVOLUTION] = {{100, DATA_TYPE}, {101, MODE}, {102, INT64}, {103, INT64}, {104, INT64}, {105, INT64}, {106, INT64}},
    [ENGINEHEUR] = {{200, HEUR_MODE}, {201, NESTED}},
    [PLAN] = {{400, HANDLE}, {401, NESTED}},
    [FORWARD] = {{704, NESTED}, {703, NESTED}, {705, NESTED}, {702, NESTED}, {700, REAL}, {701, REAL}},
    [TO_DATA] = {{710, NESTED}, {709, NESTED}, {711, NESTED}, {708, NESTED}, {706, REAL}, {707, REAL}},
    [TO_FILTER] = {{716, NESTED}, {715, NESTED}, {717, NESTED}, {714, NESTED}, {712, REAL}, {713, REAL}},
    [GRAPH] = {{800, HANDLE}, {801, NESTED}},
    [PACK] = {{1000, INT64}, {1001, POINTER}, {1003, POINTER}},
    [TENSOR] = {{900, INT64}, {901, DATA_TYPE}, {902, INT64}, {903, INT64}, {906, INT64}},
};

/* For the tests: counts, the notes of the last engine that ran, and the engines to leave out, a bit for each. */
long executions, heuristics_asked, living_plans, last_notes, absent_engines;
static const char *reason = "";

#define REQUIRE(condition, status) if (!(condition)) return reason = #condition, status

int cuLaunchKernel(Function *, int, int, int, int, int, int, int, void *stream, long **arguments);

static Descriptor *alive(Descriptor *d) {
    if (d->life != ALIVE) fputs("a descriptor of cuDNN's is used after it was destroyed\n", stderr), abort();
    return d;
}

static Attribute *attribute(Descriptor *d, int name) {
    for (int i = 0; i < alive(d)->count; i++)
        if (d->attributes[i].name == name) return &d->attributes[i];
    return NULL;
}

static long *values(Descriptor *d, int name) { return attribute(d, name)->values; }
static Descriptor *nested(Descriptor *d, int name) { return alive((Descriptor *)*values(d, name)); }
static Descriptor *operand(Descriptor *operation, int which) { return nested(operation, schemas[operation->kind][which][0]); }
static double factor(Descriptor *operation, int which) { return *(double *)values(operation, schemas[operation->kind][which][0]); }

static int check_operation(Descriptor *operation) {
    Descriptor *x = operand(operation, X), *w = operand(operation, W), *y = operand(operation, Y), *c = operand(operation, 3);
    long rank = *values(c, 106), *xs = values(x, 902), *ws = values(w, 902), *ys = values(y, 902), type = *values(x, 901);
    for (int which = X; which <= Y; which++) {
        REQUIRE(attribute(operand(operation, which), 902)->count == rank + 2, BAD_PARAM);
        REQUIRE(*values(operand(operation, which), 901) == type, NOT_SUPPORTED);
    }
    REQUIRE(*values(c, 100) == (type == DOUBLE ? DOUBLE : FLOAT) && *values(c, 101) == 1, NOT_SUPPORTED);
    REQUIRE(xs[0] == ys[0] && ws[0] == ys[1] && xs[1] % ws[1] == 0 && ws[0] % (xs[1] / ws[1]) == 0, BAD_PARAM);
    for (int a = 0; a < rank; a++) {
        long room = xs[a + 2] + values(c, 105)[a] + values(c, 104)[a] - ((ws[a + 2] - 1) * values(c, 102)[a] + 1);
        REQUIRE(room >= 0 && ys[a + 2] == room / values(c, 103)[a] + 1, BAD_PARAM);
    }
    return SUCCESS;
}

static int check(Descriptor *d) {
    if (d->kind == TENSOR) {
        long rank = attribute(d, 902)->count, elements = 1;
        REQUIRE(rank == attribute(d, 903)->count && *values(d, 900) > 0, BAD_PARAM);
        for (int a = 0; a < rank; a++) {
            REQUIRE(values(d, 902)[a] > 0 && values(d, 903)[a] > 0, BAD_PARAM);
            REQUIRE((elements *= values(d, 902)[a]) <= INT32_MAX, NOT_SUPPORTED);
        }
    }
    for (int name = 102; d->kind == CONVOLUTION && name <= 105; name++) {
        REQUIRE(attribute(d, name)->count == *values(d, 106), BAD_PARAM);
        for (int a = 0; a < *values(d, 106); a++) REQUIRE(values(d, name)[a] >= (name <= 103), BAD_PARAM);
    }
    if (d->kind == PACK) REQUIRE(attribute(d, 1000)->count == attribute(d, 1001)->count, BAD_PARAM);
    if (d->kind == PLAN) {
        d->engine = nested(d, 401)->engine, d->graph = nested(d, 401)->graph;
        REQUIRE(!d->engine->refuses_plan, NOT_SUPPORTED);
        for (int which = X; which <= Y; which++)
            REQUIRE(*values(operand(nested(d->graph, 801), which), 900) >= d->engine->alignment, NOT_SUPPORTED);
        living_plans++;
    }
    heuristics_asked += d->kind == ENGINEHEUR;
    return FORWARD <= d->kind && d->kind <= TO_DATA ? check_operation(d) : SUCCESS;
}

static float rounded(float value, int dropped_bits) {
    uint32_t bits, half = 1u << (dropped_bits - 1);
    memcpy(&bits, &value, 4);
    if (!isnan(value)) bits = (bits + half - 1 + (bits >> dropped_bits & 1)) & -(2 * half);
    return memcpy(&value, &bits, 4), value;
}

static double load(void *data, long at, long type, int is_tf32) {
    if (type == DOUBLE) return ((double *)data)[at];
    if (type == HALF) return ((_Float16 *)data)[at];
    if (type == FLOAT) return is_tf32 ? rounded(((float *)data)[at], 13) : ((float *)data)[at];
    return (union { uint32_t bits; float value; }){(uint32_t)((uint16_t *)data)[at] << 16}.value;
}

static void store(void *data, long at, long type, double value) {
    if (type == DOUBLE) ((double *)data)[at] = value;
    else if (type == HALF) ((_Float16 *)data)[at] = value;
    else if (type == FLOAT) ((float *)data)[at] = value;
    else ((uint16_t *)data)[at] = (union { float value; uint32_t bits; }){rounded(value, 16)}.bits >> 16;
}

/* Step to the next of all indices below `limits`, and return whether there is one. */
static int advance(long *index, long *limits, int rank) {
    while (rank-- && ++index[rank] == limits[rank]) index[rank] = 0;
    return rank >= 0;
}

/* The kernel. Its words are a plan, the addresses of x, w and y, and that of the workspace. */
static void convolve(long *words) {
    Descriptor *plan = alive((Descriptor *)words[0]), *operation = nested(plan->graph, 801), *c = operand(operation, 3);
    int rank = *values(c, 106) + 2, result = operation->kind == FORWARD ? Y : operation->kind == TO_DATA ? X : W;
    long *sizes[3], *strides[3], type = *values(operand(operation, X), 901), count = 1, place[MOST_VALUES] = {};
    for (int t = X; t <= Y; t++) sizes[t] = values(operand(operation, t), 902), strides[t] = values(operand(operation, t), 903);
    for (int a = 0; a < rank; a++) count += (sizes[result][a] - 1) * strides[result][a];
    double *sums = calloc(count, sizeof *sums), alpha = factor(operation, 4), beta = factor(operation, 5);
    long outputs_of_a_group = sizes[W][0] / (sizes[X][1] / sizes[W][1]);
    memset((void *)words[4], 0xFF, plan->engine->workspace);
    do {
        long tap[MOST_VALUES] = {place[1]};
        do {
            long pixel[MOST_VALUES] = {place[0], place[1] / outputs_of_a_group * sizes[W][1] + tap[1]}, at[3] = {}, inside = 1;
            for (int a = 2; a < rank; a++) {
                pixel[a] = place[a] * values(c, 103)[a - 2] + tap[a] * values(c, 102)[a - 2] - values(c, 105)[a - 2];
                inside &= 0 <= pixel[a] && pixel[a] < sizes[X][a];
            }
            for (int a = 0; a < rank; a++)
                at[X] += pixel[a] * strides[X][a], at[W] += tap[a] * strides[W][a], at[Y] += place[a] * strides[Y][a];
            double term = 1;
            for (int t = X; inside && t <= Y; t++)
                if (t != result) term *= load((void *)words[1 + t], at[t], type, plan->engine->notes & TENSOR_CORE);
            if (inside) sums[at[result]] += term;
        } while (advance(tap + 1, sizes[W] + 1, rank - 1));
    } while (advance(place, sizes[Y], rank));
    for (long at = 0; at < count; at++) {
        double old = beta ? beta * load((void *)words[1 + result], at, type, 0) : 0;
        store((void *)words[1 + result], at, type, plan->engine->is_wrong ? NAN : alpha * sums[at] + old);
    }
    free(sums), last_notes = plan->engine->notes;
}

int cudnnCreate(void ***handle) {
    REQUIRE(!getenv("BROKEN_CUDNN"), NOT_INITIALIZED);
    return *handle = calloc(1, sizeof(void *)), SUCCESS;
}

int cudnnSetStream(void **handle, void *stream) { return *handle = stream, SUCCESS; }
void cudnnGetLastErrorString(char *message, size_t size) { snprintf(message, size, "%s", reason); }

int cudnnBackendCreateDescriptor(int kind, Descriptor **d) {
    return *d = calloc(1, sizeof **d), (*d)->life = ALIVE, (*d)->kind = kind, SUCCESS;
}

/* Its memory is not freed, so that any later use is noticed. */
int cudnnBackendDestroyDescriptor(Descriptor *d) { return living_plans -= d->kind == PLAN && d->is_final, alive(d)->life = 0, SUCCESS; }

int cudnnBackendSetAttribute(Descriptor *d, int name, int type, long count, void *elements) {
    int is_known = 0;
    for (int i = 0; i < MOST_ATTRIBUTES; i++) is_known |= schemas[d->kind][i][0] == name && schemas[d->kind][i][1] == type;
    REQUIRE(is_known && !d->is_final && !attribute(d, name) && 0 < count && count <= MOST_VALUES, BAD_PARAM);
    Attribute *set = &d->attributes[d->count++];
    *set = (Attribute){name, count};
    for (int i = 0; i < count; i++) {
        set->values[i] = type == DATA_TYPE || type == MODE || type == HEUR_MODE ? ((int *)elements)[i] : ((long *)elements)[i];
        if (type == NESTED) REQUIRE(alive(((Descriptor **)elements)[i])->is_final, BAD_PARAM);
    }
    return SUCCESS;
}

int cudnnBackendFinalize(Descriptor *d) {
    for (int i = 0; i < MOST_ATTRIBUTES && schemas[d->kind][i][0]; i++) REQUIRE(attribute(d, schemas[d->kind][i][0]), BAD_PARAM);
    int status = check(d);
    return d->is_final = !status, status;
}

static int fill(Descriptor *empty, int kind, const Engine *engine, Descriptor *graph) {
    REQUIRE(alive(empty)->kind == kind && !empty->is_final, BAD_PARAM);
    return empty->engine = engine, empty->graph = graph, empty->is_final = 1, SUCCESS;
}

int cudnnBackendGetAttribute(Descriptor *d, int name, int type, long most, long *count, void *elements) {
    REQUIRE(alive(d)->is_final, NOT_INITIALIZED);
    int status = *count = 0;
    if (d->kind == ENGINEHEUR && name == 202 && type == NESTED) {
        for (int e = 0; e < ENGINES && !status; e++)
            if (!(absent_engines >> e & 1) && (e == ENGINES - 1) == (*values(d, 200) == 2) && (*count)++ < most)
                status = fill(((Descriptor **)elements)[*count - 1], ENGINECFG, &engines[e], nested(d, 201));
    } else if (d->kind == ENGINE && (name == 1303 && type == NUMERICAL || name == 1305 && type == BEHAVIOR)) {
        for (int note = 0, notes = name == 1303 ? d->engine->notes : d->engine->compiles; notes >> note; note++)
            if (notes >> note & 1 && (*count)++ < most) ((int *)elements)[*count - 1] = note;
    } else if (d->kind == ENGINECFG && name == 300 && type == NESTED && most == 1) {
        *count = 1, status = fill(*(Descriptor **)elements, ENGINE, d->engine, d->graph);
    } else {
        REQUIRE(d->kind == PLAN && name == 402 && type == INT64 && most == 1, BAD_PARAM);
        *count = 1, *(long *)elements = d->engine->workspace;
    }
    return status;
}

int cudnnBackendExecute(void **handle, Descriptor *plan, Descriptor *pack) {
    static Function kernel = {.entry = convolve, .words = 5, .most_threads = 1, .registers = 1};
    REQUIRE(alive(plan)->is_final && alive(pack)->is_final, BAD_PARAM);
    REQUIRE(!plan->engine->refuses_launch, NOT_SUPPORTED);
    long words[5] = {(long)plan, [4] = *values(pack, 1003)}, *arguments[] = {words, words + 1, words + 2, words + 3, words + 4};
    for (int t = X; t <= Y; t++) {
        Descriptor *tensor = operand(nested(plan->graph, 801), t);
        for (int i = 0; i < attribute(pack, 1000)->count; i++)
            if (values(pack, 1000)[i] == *values(tensor, 906)) words[1 + t] = values(pack, 1001)[i];
        REQUIRE(words[1 + t] && words[1 + t] % *values(tensor, 900) == 0, BAD_PARAM);
    }
    REQUIRE(words[4] % 128 == 0 && *handle, BAD_PARAM);
    REQUIRE(!cuLaunchKernel(&kernel, 1, 1, 1, 1, 1, 1, 0, *handle, arguments), EXECUTION_FAILED);
    return executions++, SUCCESS;
}
