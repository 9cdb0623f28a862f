#version 450
// One time step of a fountain's particle, which transform feedback captures.
#include "particle.glsl"
layout(push_constant) uniform Step { float seconds; };
layout(location = 0, xfb_buffer = 0, xfb_stride = 32, xfb_offset = 0) out vec4 outPositionAge;
layout(location = 1, xfb_buffer = 0, xfb_offset = 16) out vec4 outVelocityLife;

const vec3 GRAVITY = vec3(0.0, -9.81, 0.0);
const float DRAG = 0.02;

// The PCG generator, as a number from 0 to 1.
float random(inout uint state) {
    state = state * 747796405u + 2891336453u;
    uint word = ((state >> ((state >> 28) + 4u)) ^ state) * 277803737u;
    return float(((word >> 22) ^ word) >> 8) / 16777216.0;
}

void main() {
    vec3 position = positionAge.xyz, velocity = velocityLife.xyz;
    float age = positionAge.w + seconds;
    if (age > velocityLife.w) {
        uint state = uint(gl_VertexIndex);
        float heading = random(state) * 6.2831853, spread = 2.0 + 3.0 * random(state);
        position = vec3(0.0);
        velocity = vec3(cos(heading) * spread, 12.0 + 3.0 * random(state), sin(heading) * spread);
        age = 0.0;
    }
    vec3 wind = 4.0 * sin(position.yzx * 0.7) * cos(position.zxy * 0.5);
    velocity += (GRAVITY + wind - DRAG * length(velocity) * velocity) * seconds;
    position += velocity * seconds;
    if (position.y < 0.0) {
        position.y = -position.y;
        velocity.y *= -0.5;
    }
    outPositionAge = vec4(position, age);
    outVelocityLife = vec4(velocity, velocityLife.w);
    gl_PointSize = 1.0;
}
