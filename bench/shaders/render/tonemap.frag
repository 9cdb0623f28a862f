#version 450
// Adds bloom, colour fringes and a vignette, and maps the result to the display.
layout(binding = 0) uniform sampler2D scene;
layout(binding = 1) uniform sampler2D bloom;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;

void main() {
    vec2 offset = uv - 0.5;
    vec3 color = vec3(texture(scene, uv + offset * 0.003).r, texture(scene, uv).g, texture(scene, uv - offset * 0.003).b);
    color += texture(bloom, uv).rgb * 0.3;
    color *= 1.0 - dot(offset, offset);
    color = clamp(color * (2.51 * color + 0.03) / (color * (2.43 * color + 0.59) + 0.14), 0.0, 1.0);
    outColor = vec4(pow(color, vec3(1.0 / 2.2)), 1.0);
}
