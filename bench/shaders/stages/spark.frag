#version 450
// A soft round spot.
layout(location = 0) flat in vec4 color;
layout(location = 0) out vec4 outColor;

void main() {
    vec2 offset = gl_PointCoord * 2.0 - 1.0;
    outColor = vec4(color.rgb, color.a * max(1.0 - dot(offset, offset), 0.0));
}
