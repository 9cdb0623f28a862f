// Turns radiance into the final picture: glare from the smaller mip levels, a film curve and dither.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D radiance;
layout(binding = 1, rgba8) uniform writeonly image2D picture;

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy), size = imageSize(picture);
    if (any(greaterThanEqual(pixel, size))) return;
    vec2 uv = (vec2(pixel) + 0.5) / vec2(size);

    vec3 glare = vec3(0.0);
    for (int level = 2; level <= 6; level++) {
        for (int tap = 0; tap < 4; tap++) {
            vec2 offset = (vec2(tap & 1, tap >> 1) - 0.5) * exp2(float(level)) * 1.5 / vec2(size);
            glare += max(textureLod(radiance, uv + offset, float(level)).rgb - 0.45, 0.0);
        }
    }
    vec3 color = texelFetch(radiance, pixel, 0).rgb + glare * 0.016;
    color *= 1.0 - 0.7 * dot(uv - 0.5, uv - 0.5);
    color = mix(1.0 - exp(-1.35 * color), smoothstep(0.0, 1.0, 1.0 - exp(-1.9 * color)), 0.3);
    imageStore(picture, pixel, vec4(pow(color, vec3(1.0 / 2.2)) + (random(pixel) - 0.5) / 255.0, 1.0));
}
