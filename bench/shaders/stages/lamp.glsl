// A point light, with the camera of each face of its shadow cube.
layout(set = 1, binding = 0) uniform Lamp {
    mat4 faces[6];
    vec4 position;
    // A point at the distance d along a face's axis has the depth x + y / d.
    vec4 depthTerms;
} lamp;
