#version 450
// One of each kind of image instruction, as material for corrupting.
layout(binding = 0) uniform sampler2DArrayShadow shadows;
layout(binding = 1) uniform textureCube cubes[3];
layout(binding = 2) uniform sampler plain;
layout(binding = 3, r32ui) uniform uimage2D counts;
layout(binding = 4) uniform isampler2DMS samples;
layout(binding = 5) uniform sampler2D picture;
layout(binding = 6, input_attachment_index = 0) uniform subpassInput below;
layout(location = 0) in vec4 at;
layout(location = 0) out vec4 color;

vec4 look(textureCube cube) { return textureLod(samplerCube(cube, plain), at.xyz, 1.0); }

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    color = look(cubes[1]) + textureGrad(shadows, at, at.xy, at.zw) + subpassLoad(below);
    color += textureProjOffset(picture, at, ivec2(1, -1), 0.5) + texelFetch(samples, pixel, 1);
    color += textureGatherOffsets(picture, at.xy, ivec2[](ivec2(0), ivec2(1), ivec2(2), ivec2(3)), 2);
    color.xy += textureQueryLod(picture, at.xy) + textureSize(picture, textureQueryLevels(picture) - 1);
    imageStore(counts, pixel, imageLoad(counts, pixel.yx) + imageAtomicAdd(counts, ivec2(0), 1u));
    gl_FragDepth = color.w;
}
