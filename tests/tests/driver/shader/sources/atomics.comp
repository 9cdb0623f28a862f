#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_shader_atomic_int64 : require
// Every invocation applies each atomic to workgroup memory, and one to the buffer.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Words { uint words[]; };

shared uint counters[8];
shared int lowest;
shared uint64_t total;

void main() {
    uint x = gl_LocalInvocationIndex;
    if (x == 0) { counters = uint[](0, ~0u, 0, 0, 99, 0, 0, 0); lowest = 0; total = 0ul; }
    barrier();
    atomicAdd(counters[0], x);
    atomicAnd(counters[1], ~(1u << x % 8));
    atomicOr(counters[2], 1u << x % 12);
    atomicXor(counters[3], x | 64 * uint(x == 5));
    atomicMin(counters[4], x + 7);
    atomicMax(counters[5], x);
    if (atomicCompSwap(counters[6], 0, 1) == 0) atomicExchange(counters[7], 42);
    atomicMin(lowest, 3 - int(x));
    atomicAdd(total, 1ul << 31);
    barrier();
    atomicAdd(words[x], x < 8 ? counters[x] : x == 8 ? uint(lowest) : uint(total >> 32));
}
