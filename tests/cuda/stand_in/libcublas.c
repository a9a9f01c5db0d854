/* A stand-in for cuBLAS. Its one product follows the manual, by columns, and refuses what the manual refuses.
 *
 * It runs as a launch on the stand-in for the driver, and so can be part of a graph.
 */
#include <string.h>

#include "scheduler.h"

enum { SUCCESS, ALLOC_FAILED = 3, INVALID_VALUE = 7, NOT_SUPPORTED = 15 };
enum { R_32F, R_64F, R_16F, R_16BF = 14, COMPUTE_32F = 68, COMPUTE_64F = 70, COMPUTE_32F_FAST_TF32 = 77 };

typedef struct { char *address; long type, row, column, matrix; } Matrices;
typedef struct { Matrices a, b, c; long m, n, k, count, compute; double alpha, beta; } Product;

long products, math_mode, has_memory = 1;
static void *stream, *workspace;

int cuLaunchKernel(Function *, int, int, int, int, int, int, int, void *stream, long **arguments);

static int size_of(int type) { return type == R_64F ? 8 : type == R_32F ? 4 : 2; }

static char *element(Matrices x, long matrix, long row, long column) {
    return x.address + size_of(x.type) * (matrix * x.matrix + row * x.row + column * x.column);
}

/* Round to so many bits of mantissa. */
static float rounded(float value, int bits) {
    union { float value; unsigned word; } x = {value};
    x.word = (x.word + (1 << (22 - bits)) - 1 + (x.word >> (23 - bits) & 1)) & -(1 << (23 - bits));
    return value == value ? x.value : value;
}

static double load(char *at, Product *product) {
    float value = 0;
    switch (product->a.type) {
        case R_64F: return *(double *)at;
        case R_16F: return *(_Float16 *)at;
        case R_16BF: return memcpy((char *)&value + 2, at, 2), value;
        default: return product->compute == COMPUTE_32F_FAST_TF32 ? rounded(*(float *)at, 10) : *(float *)at;
    }
}

static void store(char *at, int type, double value) {
    float single = rounded(value, 7);
    switch (type) {
        case R_64F: *(double *)at = value; break;
        case R_16F: *(_Float16 *)at = value; break;
        case R_16BF: memcpy(at, (char *)&single + 2, 2); break;
        default: *(float *)at = value;
    }
}

static void multiply(long *words) {
    Product *p = (Product *)words;
    for (long matrix = 0; matrix < p->count; matrix++)
        for (long i = 0; i < p->m; i++)
            for (long j = 0; j < p->n; j++) {
                double sum = 0;
                char *out = element(p->c, matrix, i, j);
                for (long k = 0; k < p->k; k++) sum += load(element(p->a, matrix, i, k), p) * load(element(p->b, matrix, k, j), p);
                store(out, p->c.type, p->alpha * sum + (p->beta ? p->beta * load(out, p) : 0));
            }
}

int cublasCreate_v2(void **handle) { return *handle = &stream, has_memory ? SUCCESS : ALLOC_FAILED; }
int cublasSetMathMode(void *handle, int mode) { return math_mode = mode, SUCCESS; }
int cublasSetStream_v2(void *handle, void *given) { return stream = given, workspace = 0, SUCCESS; }
int cublasSetWorkspace_v2(void *handle, void *given, size_t size) { return workspace = given, SUCCESS; }
const char *cublasGetStatusName(int status) { return status == ALLOC_FAILED ? "CUBLAS_STATUS_ALLOC_FAILED" : "a refusal"; }

int cublasGemmStridedBatchedEx(
    void *handle, int flips_a, int flips_b, int m, int n, int k, void *alpha, char *a, int a_type, int lda, long a_stride,
    char *b, int b_type, int ldb, long b_stride, void *beta, char *c, int c_type, int ldc, long c_stride, int count,
    int compute, int algorithm
) {
    int is_double = compute == COMPUTE_64F;
    if (handle != &stream || !workspace || algorithm != -1 || m < 0 || n < 0 || k < 0) return INVALID_VALUE;
    if (lda < 1 || lda < (flips_a ? k : m) || ldb < 1 || ldb < (flips_b ? n : k) || ldc < 1 || ldc < m) return INVALID_VALUE;
    if (a_type != b_type || a_type != c_type || is_double != (a_type == R_64F)) return NOT_SUPPORTED;
    if (!is_double && compute != COMPUTE_32F && !(compute == COMPUTE_32F_FAST_TF32 && a_type == R_32F)) return NOT_SUPPORTED;
    Product product = {
        {a, a_type, flips_a ? lda : 1, flips_a ? 1 : lda, a_stride},
        {b, b_type, flips_b ? ldb : 1, flips_b ? 1 : ldb, b_stride},
        {c, c_type, 1, ldc, c_stride},
        m, n, k, count, compute,
        is_double ? *(double *)alpha : *(float *)alpha, is_double ? *(double *)beta : *(float *)beta,
    };
    static Function kernel = {multiply, sizeof product / sizeof(long), .most_threads = 1, .registers = 32};
    long *arguments[sizeof product / sizeof(long)];
    for (int word = 0; word < kernel.words; word++) arguments[word] = (long *)&product + word;
    return products++, cuLaunchKernel(&kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments);
}
