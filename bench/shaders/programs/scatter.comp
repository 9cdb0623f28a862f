#version 450
#extension GL_EXT_shader_atomic_float : require
// Spreads each particle's mass over the four nodes of a grid around it, and adds it to one total.
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Positions { vec2 positions[]; };
layout(binding = 1) buffer Grid { float nodes[]; };
layout(push_constant) uniform Shape { int side; float share; };

void main() {
    vec2 position = abs(positions[gl_GlobalInvocationID.x]) * float(side - 2);
    ivec2 cell = ivec2(position);
    vec2 after = position - vec2(cell);
    for (int corner = 0; corner < 4; corner++) {
        ivec2 step = ivec2(corner % 2, corner / 2);
        vec2 weight = mix(1.0 - after, after, vec2(step));
        atomicAdd(nodes[(cell.y + step.y) * side + cell.x + step.x], weight.x * weight.y);
    }
    atomicAdd(nodes[side * side], share);
}
