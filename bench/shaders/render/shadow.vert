#version 450
// The meshes' depth as the sun sees it.
#include "frame.glsl"
layout(location = 0) in vec3 inPosition;
layout(location = 3) in mat4 model;

void main() {
    gl_Position = frame.sunProjection * model * vec4(inPosition, 1.0);
}
