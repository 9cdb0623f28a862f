// A mesh in small clusters of triangles, its instances, and what a task hands to its mesh shaders.
#extension GL_EXT_mesh_shader : require
const uint GROUP = 32;

struct Meshlet {
    // A centre and a radius.
    vec4 sphere;
    // The mean of the triangles' normals, and the sine of the widest angle from it.
    vec4 cone;
    uint firstVertex, vertexCount, firstTriangle, triangleCount;
};
struct Instance {
    mat4 model;
    vec4 material;
};
layout(set = 1, binding = 0) readonly buffer Meshlets { Meshlet meshlets[]; };
layout(set = 1, binding = 1) readonly buffer Instances { Instance instances[]; };

struct Task {
    uint instance;
    uint meshlets[GROUP];
};
taskPayloadSharedEXT Task task;
