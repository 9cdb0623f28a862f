#version 450
// Coloured, textured 2D vertices in pixels, as immediate-mode interfaces emit them.
layout(location = 0) in vec2 position;
layout(location = 1) in vec2 inUv;
layout(location = 2) in vec4 inColor;
layout(push_constant) uniform Transform { vec2 scale; vec2 translation; };
layout(location = 0) out vec2 uv;
layout(location = 1) out vec4 color;

void main() {
    uv = inUv;
    color = inColor;
    gl_Position = vec4(position * scale + translation, 0.0, 1.0);
}
