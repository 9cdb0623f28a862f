#version 450
// A particle as a point that shrinks with distance, and cools and fades with age.
#include "particle.glsl"
layout(push_constant) uniform Camera { mat4 viewProjection; float pixelsAtOneMetre; };
layout(location = 0) flat out vec4 color;

void main() {
    float spent = positionAge.w / velocityLife.w;
    vec3 hot = mix(vec3(1.0, 0.95, 0.6), vec3(1.0, 0.4, 0.1), smoothstep(0.0, 0.5, spent));
    color = vec4(mix(hot, vec3(0.3, 0.4, 1.0), smoothstep(0.5, 1.0, spent)), 0.7 * (1.0 - spent * spent));
    gl_Position = viewProjection * vec4(positionAge.xyz, 1.0);
    gl_PointSize = clamp(pixelsAtOneMetre / gl_Position.w, 2.0, 16.0);
}
