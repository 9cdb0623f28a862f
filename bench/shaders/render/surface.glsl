// What a fragment of a mesh receives. The material is a tint and a roughness.
layout(binding = 1) uniform sampler2D albedoMap;
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 3) flat in vec4 material;
