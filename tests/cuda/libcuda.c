/* A stand-in for NVIDIA's driver, which runs kernels that were compiled for the host. See emulation.py.
 *
 * It refuses what the real one refuses of our calls: work without a context, memory that was never allocated,
 * and waiting for a stream that records. Each thread of a block is a coroutine, which yields at a barrier.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE = 100, INVALID_CONTEXT = 201, UNSUPPORTED_IN_CAPTURE = 900 };
enum { MOST_THREADS = 1024, MOST_WORDS = 128, STACK_BYTES = 1 << 15, GPU_BYTES = 1 << 30 };

typedef struct { void (*entry)(long *); long words, has_barriers; } Function;
typedef struct Node { struct Node *next; Function *function; long blocks, threads, words[MOST_WORDS]; } Node;
typedef struct { int records; Node *first, **end; } Stream;
typedef struct Allocation { struct Allocation *next; char *start; size_t size; } Allocation;

static __thread int contexts;
static Allocation *allocations;
static size_t allocated;
long kernel_launches, graph_launches, bytes_uploaded, bytes_downloaded;

static Node *running;
static int block, thread, ended[MOST_THREADS];
static ucontext_t scheduler, coroutines[MOST_THREADS];
static char stacks[MOST_THREADS][STACK_BYTES];

int emulated_tid_x(void) { return thread; }
int emulated_ctaid_x(void) { return block; }
int emulated_ntid_x(void) { return running->threads; }
int emulated_nctaid_x(void) { return running->blocks; }
void emulated_barrier(void) { swapcontext(&coroutines[thread], &scheduler); }
float fmul_rn(float x, float y) { return x * y; }
double dmul_rn(double x, double y) { return x * y; }

static void run_thread(void) { running->function->entry(running->words), ended[thread] = 1; }

static void run_block(int threads) {
    for (thread = 0; thread < threads; thread++) {
        ucontext_t *coroutine = &coroutines[thread];
        getcontext(coroutine);
        coroutine->uc_stack = (stack_t){.ss_sp = stacks[thread], .ss_size = STACK_BYTES};
        coroutine->uc_link = &scheduler, ended[thread] = 0;
        makecontext(coroutine, run_thread, 0);
    }
    for (int round = block, left = threads; left; round++) {  /* in alternate orders, so that a race shows */
        for (int turn = 0; turn < threads; turn++) {
            thread = round % 2 ? turn : threads - 1 - turn;
            swapcontext(&scheduler, &coroutines[thread]);
            left -= ended[thread];
        }
        if (left && left < threads) fputs("some threads of a block have missed a barrier\n", stderr), abort();
    }
}

static void run(Node *node) {
    if (!node->function && node->words[3]) { memcpy((void *)node->words[0], (void *)node->words[3], node->words[2]); return; }
    if (!node->function) { memset((void *)node->words[0], node->words[1], node->words[2]); return; }
    for (running = node, block = 0; block < node->blocks; block++)
        if (node->function->has_barriers) run_block(node->threads);
        else for (thread = node->threads - 1; thread >= 0; thread--) node->function->entry(node->words);
}

static int submit(Stream *stream, Node node) {
    if (!stream->records) return run(&node), SUCCESS;
    *stream->end = memcpy(malloc(sizeof node), &node, sizeof node);
    stream->end = &(*stream->end)->next;
    return SUCCESS;
}

static int holds(char *start, size_t size) {
    for (Allocation *each = allocations; each; each = each->next)
        if (each->start <= start && start + size <= each->start + each->size) return 1;
    return 0;
}

static int move(void *target, void *source, size_t size, Stream *stream, int is_valid) {
    if (!contexts) return INVALID_CONTEXT;
    if (stream->records) return UNSUPPORTED_IN_CAPTURE;
    return is_valid ? memcpy(target, source, size), SUCCESS : INVALID_VALUE;
}

#define NEEDS_CONTEXT if (!contexts) return INVALID_CONTEXT

int cuInit(int flags) { return getenv("NO_GPU") ? NO_DEVICE : SUCCESS; }
int cuDriverGetVersion(int *version) { return *version = getenv("OLD_DRIVER") ? 12080 : 13000, SUCCESS; }
int cuDeviceGetCount(int *count) { return *count = 1, SUCCESS; }
int cuDeviceGet(int *device, int number) { return *device = number, SUCCESS; }
int cuDeviceGetAttribute(int *value, int name, int device) { return *value = name == 75 ? 9 : name == 16 ? 2 : 0, SUCCESS; }
int cuDevicePrimaryCtxRetain(long *context, int device) { return *context = 1, SUCCESS; }
int cuCtxPushCurrent(long context) { return contexts++, SUCCESS; }
int cuCtxPopCurrent(long *context) { return contexts--, SUCCESS; }
int cuStreamCreate(Stream **stream, int flags) { NEEDS_CONTEXT; return *stream = calloc(1, sizeof(Stream)), SUCCESS; }
int cuStreamSynchronize(Stream *stream) { NEEDS_CONTEXT; return (long)stream > 2 && stream->records ? UNSUPPORTED_IN_CAPTURE : SUCCESS; }
int cuModuleLoadData(void **module, void *image) { NEEDS_CONTEXT; return *module = memcpy(malloc(sizeof(Function)), image, sizeof(Function)), SUCCESS; }
int cuModuleGetFunction(void **function, void *module, char *name) { return *function = module, SUCCESS; }
int cuPointerGetAttribute(int *value, int name, char *address) { return *value = 0, holds(address, 1) ? SUCCESS : INVALID_VALUE; }
int cuMemcpyHtoDAsync(char *to, char *from, size_t size, Stream *stream) { return bytes_uploaded += size, move(to, from, size, stream, holds(to, size)); }
int cuMemcpyDtoHAsync(char *to, char *from, size_t size, Stream *stream) { return bytes_downloaded += size, move(to, from, size, stream, holds(from, size)); }

int cuMemcpyDtoDAsync(char *to, char *from, size_t size, Stream *stream) {
    NEEDS_CONTEXT;
    return holds(to, size) && holds(from, size) ? submit(stream, (Node){.words = {(long)to, 0, size, (long)from}}) : INVALID_VALUE;
}

int cuMemAlloc(char **start, size_t size) {
    NEEDS_CONTEXT;
    if (size > GPU_BYTES - allocated) return OUT_OF_MEMORY;
    Allocation *new = malloc(sizeof *new);
    *new = (Allocation){allocations, *start = memset(malloc(size), 0xFF, size), size};
    return allocations = new, allocated += size, SUCCESS;
}

int cuMemFree(char *start) {
    NEEDS_CONTEXT;
    for (Allocation **link = &allocations; *link; link = &(*link)->next)
        if ((*link)->start == start) return allocated -= (*link)->size, free(start), *link = (*link)->next, SUCCESS;
    return INVALID_VALUE;
}

int cuMemsetD8Async(char *start, unsigned char byte, size_t size, Stream *stream) {
    NEEDS_CONTEXT;
    return holds(start, size) ? submit(stream, (Node){.words = {(long)start, byte, size}}) : INVALID_VALUE;
}

int cuLaunchKernel(Function *function, int blocks, int y, int z, int threads, int ty, int tz, int shared, Stream *stream, long **arguments) {
    NEEDS_CONTEXT;
    if (blocks < 1 || threads < 1 || threads > MOST_THREADS || function->words > MOST_WORDS) return INVALID_VALUE;
    Node node = {NULL, function, blocks, threads};
    for (int word = 0; word < function->words; word++) node.words[word] = *arguments[word];
    return kernel_launches++, submit(stream, node);
}

int cuStreamBeginCapture(Stream *stream, int mode) { return *stream = (Stream){1, NULL, &stream->first}, SUCCESS; }
int cuStreamEndCapture(Stream *stream, Node **graph) { return stream->records = 0, *graph = stream->first, SUCCESS; }
int cuGraphInstantiateWithFlags(Node **executable, Node *graph, long flags) { return *executable = graph, SUCCESS; }
int cuGraphDestroy(Node *graph) { return SUCCESS; }

int cuGraphExecDestroy(Node *node) {
    for (Node *next; node; node = next) next = node->next, free(node);
    return SUCCESS;
}

int cuGraphLaunch(Node *node, Stream *stream) {
    NEEDS_CONTEXT;
    for (graph_launches++; node; node = node->next) run(node);
    return SUCCESS;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, long flags, int *status) {
    *function = dlsym(RTLD_DEFAULT, name);
    if (status) *status = !*function;
    return SUCCESS;
}
