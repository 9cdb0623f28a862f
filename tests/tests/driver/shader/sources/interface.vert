#version 450
// Inputs and outputs of several shapes, for the fragment shader of the same name.
layout(location = 0) out vec2 place;
layout(location = 0, component = 2) flat out ivec2 whole;
layout(location = 1) out Shape { flat dvec3 precise_values; mat2 turn; float steps[3]; } shape;
out gl_PerVertex { vec4 gl_Position; float gl_ClipDistance[2]; };

void main() {
    vec2 corner = vec2((gl_VertexIndex << 1) & 2, gl_VertexIndex & 2);
    gl_Position = vec4(corner * 2.0 - 1.0, 0.0, 1.0);
    for (int i = 0; i < 2; i++) gl_ClipDistance[i] = 1.0;
    place = corner * 8.0;
    whole = ivec2(-3, 5);
    shape.precise_values = dvec3(1.0, 2.0, 1.0lf + 1e-12lf);
    shape.turn = mat2(0, 1, -1, 0);
    shape.steps = float[](10, 20, 30);
}
