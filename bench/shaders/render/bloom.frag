#version 450
// One direction of a Gaussian blur: nine texels from five linear taps.
layout(binding = 0) uniform sampler2D source;
layout(push_constant) uniform Parameters { vec2 direction; };
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;

void main() {
    vec3 sum = texture(source, uv).rgb * 0.227027;
    sum += (texture(source, uv + direction * 1.384615).rgb + texture(source, uv - direction * 1.384615).rgb) * 0.316216;
    sum += (texture(source, uv + direction * 3.230769).rgb + texture(source, uv - direction * 3.230769).rgb) * 0.070270;
    outColor = vec4(sum, 1.0);
}
