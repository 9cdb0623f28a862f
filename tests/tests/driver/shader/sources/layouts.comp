#version 450
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
// Reads one buffer of consecutive words through several layouts, and through its address.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Words { uint words[]; };

layout(buffer_reference, std430) readonly buffer Pairs { uvec2 pairs[]; };
struct Packed { uvec3 triple; u16vec2 halves; u8vec4 bytes; };
layout(binding = 1, std140) uniform Padded { uint spaced[4]; layout(row_major) mat2x3 rows; mat3 columns; };
layout(binding = 2, scalar) readonly buffer Tight { Packed records[]; };
layout(push_constant) uniform Constants { Pairs address; };

void main() {
    uint x = words[gl_LocalInvocationIndex];
    Packed record = records[x % 8];
    uint found[8] = uint[](
        spaced[x % 4],
        floatBitsToUint(rows[x % 2][x % 3]),
        floatBitsToUint(rows[1]).z,
        floatBitsToUint(columns[x % 3].y),
        record.triple.z,
        uint(record.halves.x) + uint(record.bytes.x),
        address.pairs[x / 2].y,
        records.length());
    words[x] = found[x / 8];
}
