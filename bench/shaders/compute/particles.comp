#version 450
// Streaming over an array of structures: one step of particles that bounce off the ground.
layout(local_size_x = 128) in;
struct Particle {
    vec3 position;
    float age;
    vec3 velocity;
    float drag;
};
layout(binding = 0) readonly buffer Before { Particle before[]; };
layout(binding = 1) writeonly buffer After { Particle after[]; };
layout(push_constant) uniform Parameters { uint count; float dt; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= count) return;
    Particle p = before[i];
    p.velocity += (vec3(0.0, -9.81, 0.0) - p.drag * length(p.velocity) * p.velocity) * dt;
    if (p.position.y < 0.0) {
        p.position.y = -p.position.y;
        p.velocity = reflect(p.velocity, vec3(0.0, 1.0, 0.0)) * 0.8;
    }
    p.position += p.velocity * dt;
    p.age += dt;
    after[i] = p;
}
