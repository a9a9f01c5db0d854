/* Running a kernel that was compiled for the host. */

enum { MOST_WORDS = 128 };

/* The image of a module, as emulation.py packs it. A kernel that `yields` has barriers, shuffles or spin loops. */
typedef struct { void (*entry)(long *); long words, yields, most_threads, registers, static_bytes, most_dynamic_bytes; } Function;
typedef struct { Function *function; long blocks, threads, dynamic_bytes, is_cooperative, words[MOST_WORDS]; } Launch;

void run_kernel(Launch *launch);
