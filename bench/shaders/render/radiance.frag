#version 450
// Makes the high-dynamic-range input of the post-process.
layout(binding = 0) uniform sampler2D pattern;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;

void main() {
    vec3 color = texture(pattern, uv * vec2(2.0, 1.0)).rgb;
    outColor = vec4(color * color * (0.2 + 5.0 * uv.x * uv.y), 1.0);
}
