#version 450
// Instanced meshes in world space, for the geometry shader to project.
layout(location = 0) in vec3 inPosition;
layout(location = 3) in mat4 model;

void main() {
    gl_Position = model * vec4(inPosition, 1.0);
}
