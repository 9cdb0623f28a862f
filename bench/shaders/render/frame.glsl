// The camera and lights that every pass of a frame shares.
struct Light {
    vec4 position;
    vec4 color;
};
layout(binding = 0) uniform Frame {
    mat4 viewProjection;
    mat4 sunProjection;
    vec4 eye;
    vec4 sunDirection;
    Light lights[8];
    uint lightCount;
} frame;
