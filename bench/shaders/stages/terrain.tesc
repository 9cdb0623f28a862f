#version 450
// Drops the patches that are out of view, and divides each edge by its size on the screen.
#include "frame.glsl"
#include "frustum.glsl"
#include "terrain.glsl"
layout(vertices = 4) out;
layout(location = 0) in vec2 inUv[];
layout(location = 1) in vec3 position[];
layout(location = 0) out vec2 uv[];

// It depends on the edge alone, so neighbours agree. Powers of two keep vertices from swimming.
float level(vec3 from, vec3 to) {
    float pixels = focalPixels * distance(from, to) / distance(frame.eye.xyz, (from + to) * 0.5);
    return exp2(clamp(round(log2(pixels / edgePixels)), 0.0, 6.0));
}

void main() {
    uv[gl_InvocationID] = inUv[gl_InvocationID];
    if (gl_InvocationID != 0) return;

    vec3 centre = (position[0] + position[1] + position[2] + position[3]) * 0.25;
    vec4 outer = vec4(0.0);
    // The whole diagonal as the radius leaves room for the hills between the corners.
    if (inFrustum(frame.viewProjection, centre, distance(position[0], position[3]))) {
        outer = vec4(level(position[0], position[2]), level(position[0], position[1]),
                     level(position[1], position[3]), level(position[2], position[3]));
    }
    for (int edge = 0; edge < 4; edge++) gl_TessLevelOuter[edge] = outer[edge];
    gl_TessLevelInner[0] = max(outer[1], outer[3]);
    gl_TessLevelInner[1] = max(outer[0], outer[2]);
}
