/* An OpenCL driver for tests. It is PoCL, dressed up as a GPU and given faults. Each driver has a
 * process of its own, so this one may patch PoCL's table of functions.
 *
 * PLATFORM, NAME, VENDOR and VERSION are strings. BUS is the card's PCI bus, or 0 for no address.
 * FAULT is a string that names one of the faults below. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HAS(fault) (!strcmp(FAULT, fault))
#define TEXT(text) answer(text, strlen(text) + 1, room, out, size)
#define VALUE(type, ...) answer(&(type){__VA_ARGS__}, sizeof(type), room, out, size)

/* The places of functions in the table that cl_khr_icd defines. */
enum { PLATFORM_INFO = 1, DEVICES, DEVICE_INFO, CONTEXT, FROM_BINARY = 27, BUILD = 30, KERNEL = 34,
       FINISH = 47, READ, LAUNCH = 59, FUNCTIONS };
static void *real[FUNCTIONS];
#define REAL(type, place) ((type (*)())real[place])
static int is_cached;
typedef uint32_t address[4];

static int answer(const void *value, size_t bytes, size_t room, void *out, size_t *size) {
    if (size) *size = bytes;
    if (out && room < bytes) return -30;
    if (out) memcpy(out, value, bytes);
    return 0;
}

int clGetPlatformInfo(void *platform, unsigned key, size_t room, void *out, size_t *size) {
    return key == 0x902 ? TEXT(PLATFORM) : REAL(int, PLATFORM_INFO)(platform, key, room, out, size);
}

static int devices(void *platform, uint64_t type, unsigned room, void **out, unsigned *count) {
    if (HAS("crashes")) raise(SIGKILL);
    while (HAS("hangs")) pause();
    if (HAS("needs rusticl") && !strstr(getenv("RUSTICL_ENABLE") ?: "", "radeonsi")) return -1;
    return REAL(int, DEVICES)(platform, type, room, out, count);
}

static int device_info(void *device, unsigned key, size_t room, void *out, size_t *size) {
    switch (key) {
    case 0x1000: return VALUE(uint64_t, 4); /* The type is GPU. */
    case 0x1001: return VALUE(uint32_t, 0x1002);
    case 0x101F: return VALUE(uint64_t, 2ull << 30);
    case 0x102B: return TEXT(NAME);
    case 0x102C: return TEXT(VENDOR);
    case 0x102F: return TEXT(VERSION);
    case 0x1030: return TEXT(BUS ? "cl_khr_pci_bus_info" : "");
    case 0x410F: return VALUE(address, 0, BUS, 0, 0);
    }
    return REAL(int, DEVICE_INFO)(device, key, room, out, size);
}

static void *context(void *properties, unsigned count, void *list, void *f, void *data, int *error) {
    if (HAS("cannot open")) return *error = -2, NULL;
    return REAL(void *, CONTEXT)(properties, count, list, f, data, error);
}

static void *from_binary(void *c, unsigned n, void *list, void *sizes, void *code, int *each, int *error) {
    is_cached = 1;
    if (HAS("cached crashes")) raise(SIGKILL);
    return REAL(void *, FROM_BINARY)(c, n, list, sizes, code, each, error);
}

static int build(void *program, unsigned count, void *list, char *options, void *f, void *data) {
    if (HAS("cannot build")) return -11; /* The log stays empty. */
    return REAL(int, BUILD)(program, count, list, options, f, data);
}

/* In each process, creating a kernel succeeds only for the first program. */
static void *kernel(void *program, char *name, int *error) {
    static void *first;
    if (!first) first = program;
    if (HAS("builds one program") && program != first) return *error = -46, NULL;
    return REAL(void *, KERNEL)(program, name, error);
}

static int read_buffer(void *queue, void *buffer, unsigned blocks, size_t start, size_t bytes,
                       void *out, unsigned count, void *events, void *event) {
    int status = REAL(int, READ)(queue, buffer, blocks, start, bytes, out, count, events, event);
    if (HAS("is wrong") || (HAS("cached is wrong") && is_cached)) memset(out, 0, bytes);
    return status;
}

/* Launches run one at a time, since PoCL can abort when two launches of one kernel overlap. */
static int launch(void *queue, void *code, unsigned axes, void *start, void *all, void *group,
                  unsigned count, void *events, void *event) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    if (HAS("cached fails") && is_cached) return -5;
    pthread_mutex_lock(&turn);
    int status = REAL(int, LAUNCH)(queue, code, axes, start, all, group, count, events, event);
    REAL(int, FINISH)(queue);
    pthread_mutex_unlock(&turn);
    return status;
}

int clIcdGetPlatformIDsKHR(unsigned room, void **out, unsigned *count) {
    static void ***platform;
    if (!platform) {
        void *(*find)(char *) = dlsym(dlopen("libpocl.so.2", RTLD_NOW), "clGetExtensionFunctionAddress");
        ((int (*)(unsigned, void *, void *))find("clIcdGetPlatformIDsKHR"))(1, &platform, NULL);
        void **table = *platform;
        uintptr_t page = (uintptr_t)table & -(uintptr_t)getpagesize();
        mprotect((void *)page, (uintptr_t)(table + FUNCTIONS) - page, PROT_READ | PROT_WRITE);
        memcpy(real, table, sizeof real);
        table[PLATFORM_INFO] = clGetPlatformInfo, table[DEVICES] = devices;
        table[DEVICE_INFO] = device_info, table[CONTEXT] = context;
        table[FROM_BINARY] = from_binary, table[BUILD] = build, table[KERNEL] = kernel;
        table[READ] = read_buffer, table[LAUNCH] = launch;
    }
    if (count) *count = 1;
    if (out && room) *out = platform;
    return 0;
}

void *clGetExtensionFunctionAddress(const char *name) {
    if (!strcmp(name, "clGetPlatformInfo")) return clGetPlatformInfo;
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : clIcdGetPlatformIDsKHR;
}
