/* A stand-in for NVIDIA's driver, which runs kernels that were compiled for the host. See ../emulation.py.
 *
 * It refuses what the real one refuses of our calls: work without a context, memory that was never allocated,
 * and waiting for a stream that records. A wait fails if the source of an upload has changed since, as the real one
 * may read that late. Its GPU is an H100, but for the number of `processors`.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "scheduler.h"

enum { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE = 100, INVALID_CONTEXT = 201, TOO_MANY_TO_COOPERATE = 720, UNSUPPORTED_IN_CAPTURE = 900 };
enum { MULTIPROCESSOR_COUNT = 16, COMPUTE_CAPABILITY_MAJOR = 75, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97, MAX_DYNAMIC_SHARED_SIZE_BYTES = 8 };
enum { GPU_BYTES = 1 << 30, SHARED_BYTES = 228 << 10, RESERVED_BYTES = 1 << 10, REGISTERS = 1 << 16, PROCESSOR_THREADS = 2048 };

typedef struct Node { struct Node *next; Launch launch; } Node; /* Without a function, it is a copy or a fill. */
typedef struct Upload { struct Upload *next; char *source; size_t size; char bytes[]; } Upload;
typedef struct { int records; Node *first, **end; Upload *uploads; } Stream;
typedef struct Allocation { struct Allocation *next; char *start; size_t size; } Allocation;

static __thread int contexts;
static Allocation *allocations;
static size_t allocated;
long kernel_launches, graph_launches, bytes_uploaded, bytes_downloaded, context_pushes, waits;
long processors = 2;

static void run(Node *node) {
    long *words = node->launch.words;
    if (node->launch.function) run_kernel(&node->launch);
    else if (words[3]) memcpy((void *)words[0], (void *)words[3], words[2]);
    else memset((void *)words[0], words[1], words[2]);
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
int cuDevicePrimaryCtxRetain(long *context, int device) { return *context = 1, SUCCESS; }
int cuCtxPushCurrent(long context) { return context_pushes++, contexts++, SUCCESS; }
int cuCtxGetCurrent(long *context) { return *context = contexts > 0, SUCCESS; }
int cuCtxPopCurrent(long *context) { NEEDS_CONTEXT; return contexts--, SUCCESS; }
int cuStreamCreate(Stream **stream, int flags) { NEEDS_CONTEXT; return *stream = calloc(1, sizeof(Stream)), SUCCESS; }
int cuModuleLoadData(void **module, void *image) { NEEDS_CONTEXT; return *module = memcpy(malloc(sizeof(Function)), image, sizeof(Function)), SUCCESS; }
int cuModuleGetFunction(void **function, void *module, char *name) { return *function = module, SUCCESS; }
int cuPointerGetAttribute(int *value, int name, char *address) { return *value = 0, holds(address, 1) ? SUCCESS : INVALID_VALUE; }
int cuMemAllocHost(char **start, size_t size) { NEEDS_CONTEXT; return (*start = malloc(size)) ? SUCCESS : OUT_OF_MEMORY; }
int cuMemcpyDtoHAsync(char *to, char *from, size_t size, Stream *stream) { return bytes_downloaded += size, move(to, from, size, stream, holds(from, size)); }

int cuMemcpyHtoDAsync(char *to, char *from, size_t size, Stream *stream) {
    int status = move(to, from, size, stream, holds(to, size));
    if (status) return status;
    Upload *upload = malloc(sizeof *upload + size);
    *upload = (Upload){stream->uploads, from, size};
    memcpy(upload->bytes, from, size);
    return stream->uploads = upload, bytes_uploaded += size, SUCCESS;
}

int cuStreamSynchronize(Stream *stream) {
    NEEDS_CONTEXT;
    if ((long)stream <= 2) return SUCCESS; /* a default stream */
    if (stream->records) return UNSUPPORTED_IN_CAPTURE;
    int status = SUCCESS;
    for (Upload *upload; (upload = stream->uploads); free(upload)) {
        if (memcmp(upload->bytes, upload->source, upload->size)) status = INVALID_VALUE;
        stream->uploads = upload->next;
    }
    return waits++, status;
}

int cuMemcpyDtoDAsync(char *to, char *from, size_t size, Stream *stream) {
    NEEDS_CONTEXT;
    return holds(to, size) && holds(from, size) ? submit(stream, (Node){.launch.words = {(long)to, 0, size, (long)from}}) : INVALID_VALUE;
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
    return holds(start, size) ? submit(stream, (Node){.launch.words = {(long)start, byte, size}}) : INVALID_VALUE;
}

int cuDeviceGetAttribute(int *value, int name, int device) {
    *value = name == COMPUTE_CAPABILITY_MAJOR ? 9 : name == MULTIPROCESSOR_COUNT ? processors : 0;
    if (name == MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) *value = SHARED_BYTES - RESERVED_BYTES;
    return SUCCESS;
}

int cuFuncSetAttribute(Function *function, int name, int value) {
    if (name != MAX_DYNAMIC_SHARED_SIZE_BYTES || function->static_bytes + value > SHARED_BYTES - RESERVED_BYTES) return INVALID_VALUE;
    return function->most_dynamic_bytes = value, SUCCESS;
}

static long least(long x, long y) { return x < y ? x : y; }

/* Each quarter of a processor has a quarter of its registers, and gives them to warps 8 to a thread at a time. */
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Function *function, int threads, size_t shared) {
    NEEDS_CONTEXT;
    long warps = least(PROCESSOR_THREADS / 32, REGISTERS / 4 / (32 * ((function->registers + 7) / 8 * 8)) * 4);
    return *blocks = least(least(32, warps / ((threads + 31) / 32)), SHARED_BYTES / (function->static_bytes + shared + RESERVED_BYTES)), SUCCESS;
}

static int launch(Launch launch, Stream *stream, long **arguments) {
    NEEDS_CONTEXT;
    Function *function = launch.function;
    if (launch.blocks < 1 || launch.threads < 1 || launch.threads > function->most_threads) return INVALID_VALUE;
    if (launch.dynamic_bytes > function->most_dynamic_bytes || function->words > MOST_WORDS) return INVALID_VALUE;
    int resident;
    cuOccupancyMaxActiveBlocksPerMultiprocessor(&resident, function, launch.threads, launch.dynamic_bytes);
    if (launch.is_cooperative && launch.blocks > resident * processors) return TOO_MANY_TO_COOPERATE;
    for (int word = 0; word < function->words; word++) launch.words[word] = *arguments[word];
    return kernel_launches++, submit(stream, (Node){.launch = launch});
}

int cuLaunchKernel(Function *function, int blocks, int y, int z, int threads, int ty, int tz, int shared, Stream *stream, long **arguments) {
    return launch((Launch){function, blocks, threads, shared, 0}, stream, arguments);
}

int cuLaunchCooperativeKernel(Function *function, int blocks, int y, int z, int threads, int ty, int tz, int shared, Stream *stream, long **arguments) {
    return launch((Launch){function, blocks, threads, shared, 1}, stream, arguments);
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
