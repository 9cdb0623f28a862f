#version 450
#extension GL_EXT_demote_to_helper_invocation : require
// Reads the interface of the vertex shader of the same name, takes derivatives and discards.
layout(location = 0) in vec2 place;
layout(location = 0, component = 2) flat in ivec2 whole;
layout(location = 1) in Shape { flat dvec3 precise_values; mat2 turn; float steps[3]; } shape;
layout(location = 0) out vec4 color;

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    if (pixel.x == 2) demote;
    color.x = dFdx(place.x * 3.0) + dFdyCoarse(place.y * 5.0) + fwidthFine(-place.x);
    if (pixel.y == 5) discard;
    color.y = shape.steps[pixel.x % 3] + (shape.turn * vec2(whole)).x;
    color.z = float((shape.precise_values.z - 1.0lf) * 1e12lf);
    color.w = interpolateAtOffset(place, vec2(0.25, 0.0)).x;
}
