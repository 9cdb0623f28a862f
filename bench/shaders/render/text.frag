#version 450
// Glyphs from a signed-distance atlas, with edges one pixel wide.
layout(binding = 0) uniform sampler2D atlas;
layout(location = 0) in vec2 uv;
layout(location = 1) in vec4 color;
layout(location = 0) out vec4 outColor;

void main() {
    float field = texture(atlas, uv).r;
    float width = 0.05 * dot(fwidth(uv), vec2(textureSize(atlas, 0)));
    outColor = vec4(color.rgb, color.a * smoothstep(0.5 - width, 0.5 + width, field));
}
