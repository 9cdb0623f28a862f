#version 450
// Lifts each new vertex to the height of the land.
#include "frame.glsl"
#include "terrain.glsl"
layout(quads, equal_spacing, ccw) in;
layout(location = 0) in vec2 corner[];
layout(location = 0) out vec2 uv;
layout(location = 1) out vec3 position;

void main() {
    uv = mix(mix(corner[0], corner[1], gl_TessCoord.x), mix(corner[2], corner[3], gl_TessCoord.x), gl_TessCoord.y);
    position = ground(uv);
    gl_Position = frame.viewProjection * vec4(position, 1.0);
}
