// Macros that hide the differences between CUDA and OpenCL C 1.2. This file comes first in the
// source of every kind's program.

#ifdef __CUDACC_RTC__
typedef unsigned int uint;
typedef long long int64;
typedef unsigned long long uint64;
#define KERNEL extern "C" __global__
#define GLOBAL
#define RESTRICT __restrict__
#define FUNCTION static __device__ __forceinline__
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS (gridDim.x * blockDim.x)
// Declares a kernel that runs with at most `threads` in a group, and that uses few enough registers
// for `groups` groups to share a multiprocessor.
#define BOUNDED_KERNEL(threads, groups) KERNEL __launch_bounds__(threads, groups)
#define GROUP blockIdx.x
#define GROUP_THREAD threadIdx.x
#define GROUP_THREADS blockDim.x
// A kernel declares the memory that its group shares as SHARED. A pointer to such memory is LOCAL.
#define SHARED __shared__
// A SHARED_COUNTER is read only by the threads that the source names. An optimiser may otherwise read it in
// every thread and discard the value, which Oclgrind reports as a race.
#define SHARED_COUNTER __shared__
#define LOCAL
#define BARRIER __syncthreads()
#define ADD_ATOMICALLY atomicAdd
#define COUNT_ONES __popc
#define FLOAT_BITS __float_as_uint
#define BITS_FLOAT __uint_as_float
#define HIGH_PRODUCT __umulhi
#define HIGHEST_BIT(x) (31 - __clz(x))
#define HIGHEST_BIT_64(x) (63 - __clzll(x))
#define ABSOLUTE_64(x) ((x) < 0 ? -(x) : (x))
#define FLOAT4 make_float4
#define UINT2 make_uint2
#define UINT4 make_uint4
// Joins `low` and `high` into 64 bits, and takes the 32 bits that start at bit `first` % 32.
#define WINDOW(low, high, first) __funnelshift_r(low, high, first)
#else
typedef long int64;
typedef unsigned long uint64;
#define KERNEL __kernel
#define GLOBAL __global
#define RESTRICT restrict
#define FUNCTION static inline __attribute__((always_inline))
#define THREAD ((uint)get_global_id(0))
#define THREADS ((uint)get_global_size(0))
#define BOUNDED_KERNEL(threads, groups) KERNEL
#define GROUP ((uint)get_group_id(0))
#define GROUP_THREAD ((uint)get_local_id(0))
#define GROUP_THREADS ((uint)get_local_size(0))
#define SHARED __local
#define SHARED_COUNTER volatile __local
#define LOCAL __local
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define ADD_ATOMICALLY atomic_add
#define COUNT_ONES popcount
#define FLOAT_BITS as_uint
#define BITS_FLOAT as_float
#define HIGH_PRODUCT mul_hi
#define HIGHEST_BIT(x) (31 - clz(x))
#define HIGHEST_BIT_64(x) (63 - (uint)clz(x))
// This calls `abs`, because the optimiser would turn a comparison into an intrinsic that Oclgrind
// lacks.
#define ABSOLUTE_64(x) ((int64)abs(x))
#define FLOAT4(x, y, z, w) ((float4)(x, y, z, w))
#define UINT2(x, y) ((uint2)(x, y))
#define UINT4(x, y, z, w) ((uint4)(x, y, z, w))
#define WINDOW(low, high, first) ((uint)(upsample(high, low) >> ((first) & 31)))
#endif

#define INPUT(type) GLOBAL const type *RESTRICT
#define OUTPUT(type) GLOBAL type *RESTRICT
// Functions take these pointers without `restrict`, because Oclgrind cannot run an inlined function
// that has it. Having `restrict` on the kernel's own parameters is enough.
#define PLAIN_INPUT(type) GLOBAL const type *
#define PLAIN_OUTPUT(type) GLOBAL type *
#define UNROLL _Pragma("unroll")

// A binary search in `records`, which are sorted by `field`. It sets `found` to the last index from
// `first` to before `end` whose `field` is at most `value`.
#define FIND_LAST(found, records, field, value, first, end)  \
    found = first;                                           \
    for (uint beyond = end; beyond - found > 1;) {           \
        uint middle = (found + beyond) / 2;                  \
        if (records[middle].field <= value) found = middle;  \
        else beyond = middle;                                \
    }
