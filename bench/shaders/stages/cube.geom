#version 450
// Sends each triangle to the faces of the shadow cube that may see it.
#include "lamp.glsl"
layout(triangles, invocations = 6) in;
layout(triangle_strip, max_vertices = 3) out;

void main() {
    vec4 clip[3];
    // For each side plane, how far inside it the furthest vertex is.
    vec4 inside = vec4(-1.0);
    for (int i = 0; i < 3; i++) {
        clip[i] = lamp.faces[gl_InvocationID] * gl_in[i].gl_Position;
        inside = max(inside, clip[i].w + vec4(clip[i].xy, -clip[i].xy));
    }
    if (any(lessThan(inside, vec4(0.0)))) return;

    for (int i = 0; i < 3; i++) {
        gl_Layer = gl_InvocationID;
        gl_Position = clip[i];
        EmitVertex();
    }
    EndPrimitive();
}
