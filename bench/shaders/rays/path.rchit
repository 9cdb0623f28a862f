#version 460
#extension GL_EXT_ray_tracing : require
#include "garden.glsl"

layout(location = 0) rayPayloadInEXT vec4 surface;
hitAttributeEXT vec2 weights;

void main() {
    surface = vec4(normal_at(gl_PrimitiveID, weights), gl_HitTEXT);
}
