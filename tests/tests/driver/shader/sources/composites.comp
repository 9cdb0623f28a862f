#version 450
// Structures, arrays and vectors in function, private and workgroup storage, indexed at run time.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Words { uint words[]; };
layout(constant_id = 3) const uint LENGTH = 2;
const uint DOUBLED = LENGTH * 2;

struct Item { bool odd; uvec3 parts; double weight; uint history[5]; };
const uint PRIMES[6] = uint[](2, 3, 5, 7, 11, 13);
uint visits = 100;
shared Item items[64];

void fill(inout uint list[DOUBLED], uint seed) {
    for (uint i = 0; i < DOUBLED; i++) list[(i + seed) % DOUBLED] = i;
    visits++;
}

void main() {
    uint x = words[gl_LocalInvocationIndex];
    Item item = Item(x % 2 == 1, uvec3(1, 2, 3).zxy, double(x) / 4.0, uint[](0, 0, 0, 0, 0));
    item.parts[x % 3] += x;
    item.history[x % 5] = PRIMES[x % 6];
    items[63 - x] = item;
    barrier();
    Item other = items[x];
    uint list[DOUBLED];
    fill(list, x);
    fill(list, x + 1);
    words[x] = uint(other.odd) + other.parts.x * 2 + uint(other.weight * 4.0) * 1000
        + other.history[2] * 100000 + list[0] * 10000000 + visits * 20000000;
}
