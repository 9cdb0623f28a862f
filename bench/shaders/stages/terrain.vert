#version 450
// A corner of a patch of land.
#include "terrain.glsl"
layout(location = 0) in vec2 inUv;
layout(location = 0) out vec2 uv;
layout(location = 1) out vec3 position;

void main() {
    uv = inUv;
    position = ground(inUv);
}
