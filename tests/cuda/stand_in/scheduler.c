/* The threads of a launch, as coroutines that yield at a barrier, at a shuffle and in a spin loop.
 *
 * They run in changing orders, so that a race shows: a warp runs as far ahead as it can, and so does a random block of a
 * cooperative launch. Shared memory starts as NaNs. What would hang or fault on a GPU aborts here.
 */
#undef _FORTIFY_SOURCE /* It would refuse a jump to another stack. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "scheduler.h"

enum { WARP = 32, STACK_BYTES = 1 << 16, GUARD_BYTES = 1 << 12, POISON = 0xFF, BY_XOR = 3, PATIENCE = 1000 };
typedef enum { READY, SPINNING, AT_SHUFFLE, AT_BARRIER, ENDED, STATES } State;

typedef struct { jmp_buf place; State state; int sent, source, received; } Thread;
typedef struct { int number, rounds, has_ended; Thread **threads; char *shared; } Block;

static Launch *launch;
static Block *block;
static int thread;
static jmp_buf scheduler;
static long progress; /* It stands still while all threads only spin. */

static void fail(const char *reason) { fprintf(stderr, "%s\n", reason), abort(); }

static void yield(State state) {
    Thread *me = block->threads[thread];
    me->state = state, progress += state != SPINNING;
    if (!_setjmp(me->place)) _longjmp(scheduler, 1);
}

int emulated_tid_x(void) { return thread; }
int emulated_ctaid_x(void) { return block->number; }
int emulated_ntid_x(void) { return launch->threads; }
int emulated_nctaid_x(void) { return launch->blocks; }
char *emulated_shared(long offset) { return block->shared + offset; }
void emulated_barrier(void) { yield(AT_BARRIER); }
void emulated_vector(char *address) { if ((long)address % 16) fail("a vector is not aligned"); }
void emulated_release_add(unsigned *word, unsigned value) { *word += value, progress++; }
unsigned emulated_acquire_load(unsigned *word) { return yield(SPINNING), *word; }
float fmul_rn(float x, float y) { return x * y; }
float fast_fdividef(float x, float y) { return x * (1 / y); }
double dmul_rn(double x, double y) { return x * y; }

int emulated_shuffle(int mode, int value, int lane) {
    Thread *me = block->threads[thread];
    me->sent = value, me->source = (mode == BY_XOR ? thread ^ lane : lane) & (WARP - 1);
    return yield(AT_SHUFFLE), me->received;
}

/* A coroutine serves one launch after another, since making one takes system calls. */
static void serve(Thread *me) {
    if (!_setjmp(me->place)) _longjmp(scheduler, 1);
    for (;;) launch->function->entry(launch->words), yield(ENDED);
}

static Thread **coroutines(long count) {
    static Thread **made;
    static long made_count;
    for (made = realloc(made, (count > made_count ? count : made_count) * sizeof *made); made_count < count; made_count++) {
        ucontext_t context;
        getcontext(&context);
        context.uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
        makecontext(&context, (void (*)(void))serve, 1, made[made_count] = malloc(sizeof(Thread)));
        if (!_setjmp(scheduler)) setcontext(&context);
    }
    return made;
}

static int count_in(State state, Thread **threads, int count) {
    int found = 0;
    while (count--) found += threads[count]->state == state;
    return found;
}

static int nth(int turn, int count) { return block->rounds % 2 ? turn : count - 1 - turn; }

static void resume(void) { if (!_setjmp(scheduler)) _longjmp(block->threads[thread]->place, 1); }

static void run_warp(int first) {
    Thread **lanes = block->threads + first;
    for (int count = launch->threads - first < WARP ? launch->threads - first : WARP;;) {
        for (int turn = 0; turn < count; turn++)
            if (block->threads[thread = first + nth(turn, count)]->state <= SPINNING) resume();
        int waiting = count_in(AT_SHUFFLE, lanes, count);
        if (!waiting || count_in(SPINNING, lanes, count)) return;
        if (waiting < WARP) fail("some threads of a warp have missed a shuffle");
        for (int lane = 0; lane < WARP; lane++) lanes[lane]->received = lanes[lanes[lane]->source]->sent, lanes[lane]->state = READY;
    }
}

/* Run the block up to its next barrier, or until what has not got there spins. */
static void run_round(void) {
    int threads = launch->threads, warps = (threads + WARP - 1) / WARP;
    for (int turn = 0; turn < warps; turn++) run_warp(WARP * nth(turn, warps));
    block->rounds++;
    if (count_in(SPINNING, block->threads, threads)) return;
    int ended = count_in(ENDED, block->threads, threads);
    if (ended && ended < threads) fail("some threads of a block have missed a barrier");
    block->has_ended = ended;
    while (threads--) block->threads[threads]->state = READY;
}

/* Run `count` blocks at once, from the number `first` on. */
static void run_blocks(int first, int count) {
    long shared_bytes = launch->function->static_bytes + launch->dynamic_bytes;
    Thread **threads = coroutines(count * launch->threads);
    Block blocks[count];
    for (int each = 0; each < count; each++) {
        char *shared = memset(malloc(shared_bytes + GUARD_BYTES), POISON, shared_bytes + GUARD_BYTES);
        blocks[each] = (Block){first + each, first + each, 0, threads + each * launch->threads, shared};
    }
    for (int each = 0; each < count * launch->threads; each++) threads[each]->state = READY;
    for (long left = count, idle = 0; left;) {
        long before = progress;
        block = &blocks[rand() % left];
        for (int rounds = 1 << rand() % 5; rounds && !block->has_ended; rounds--) run_round();
        idle = progress == before ? idle + 1 : 0;
        if (idle > PATIENCE * left) fail("the blocks wait for each other for ever");
        if (!block->has_ended) continue;
        for (int byte = 0; byte < GUARD_BYTES; byte++)
            if (block->shared[shared_bytes + byte] != (char)POISON) fail("a block has written past its shared memory");
        free(block->shared), *block = blocks[--left];
    }
}

void run_kernel(Launch *request) {
    launch = request;
    if (launch->function->yields) {
        int together = launch->is_cooperative ? launch->blocks : 1;
        for (int first = 0; first < launch->blocks; first += together) run_blocks(first, together);
        return;
    }
    Block only = {0};
    for (block = &only; only.number < launch->blocks; only.number++)
        for (thread = launch->threads - 1; thread >= 0; thread--) launch->function->entry(launch->words);
}
