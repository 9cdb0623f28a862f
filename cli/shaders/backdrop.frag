// The sky, the mountains, and the lake that mirrors them and the rest of the scene.
layout(binding = 0) uniform sampler2D reflection;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;

vec3 distantView(vec3 ray) {
    vec3 color = clearSky(ray);
    color += vec3(9.0, 5.2, 2.0) * (1.0 - smoothstep(0.0215, 0.0235, distance(ray, SUN)));

    vec2 overhead = ray.xz / (ray.y + 0.09) * vec2(0.9, 1.7) + vec2(3.0, 11.0);
    float density = fractalNoise(overhead, 5);
    float sunlit = clamp(0.45 + 5.0 * (density - fractalNoise(overhead + SUN.xz * 0.22, 4) - 0.015), 0.0, 1.0);
    vec3 glow = mix(vec3(0.42, 0.15, 0.24), vec3(1.5, 0.55, 0.26), exp(-ray.y * 5.0) * pow(max(dot(ray, SUN), 0.0), 2.0));
    vec3 cloud = mix(color * 0.6 + vec3(0.02, 0.012, 0.03), glow, sunlit);
    color = mix(color, cloud, 0.8 * smoothstep(0.48, 0.74, density) * smoothstep(0.05, 0.16, ray.y));

    float bearing = ray.x / -ray.z;
    float valley = 0.14 + 0.86 * smoothstep(0.02, 0.55, abs(bearing - SUN.x / -SUN.z));
    vec3 mist = clearSky(normalize(vec3(ray.x, 0.05, ray.z)));
    for (int range = 0; range < 3; range++) {
        float near = float(range);
        float ridge = fractalNoise(vec2(bearing * (4.0 + near * 1.5) + 9.0, 3.7 + near * 5.0), 5) * valley * (0.21 - 0.062 * near);
        vec3 rock = mix(vec3(0.055, 0.05, 0.14) / (1.0 + near), mist, (0.26 - 0.10 * near) * (1.0 + 0.8 * exp(-ray.y * 45.0)));
        color = mix(rock, color, smoothstep(-0.0005, 0.0005, ray.y - ridge));
    }
    return color;
}

float waveHeight(vec2 p) {
    return noise(p * vec2(0.5, 1.5)) + 0.35 * noise(p * vec2(1.7, 4.6) + 5.0);
}

void main() {
    vec3 ray = rayThrough(uv);
    if (ray.y >= 0.0) {
        outColor = vec4(distantView(ray), 1.0);
        return;
    }
    float range = EYE.y / max(-ray.y, 0.001);
    vec2 p = ray.xz * range;
    vec2 slope = vec2(waveHeight(p + vec2(0.02, 0.0)), waveHeight(p + vec2(0.0, 0.02))) - waveHeight(p);
    slope *= 0.3 / (1.0 + range * range * 0.0015);
    vec3 bounced = reflect(ray, normalize(vec3(-slope.x, 1.0, -slope.y)));
    bounced.y = abs(bounced.y);
    vec4 mirrored = textureLod(reflection, uv + slope * vec2(1.0, 1.4), 0.0);
    vec3 color = distantView(bounced) * (1.0 - mirrored.a) + mirrored.rgb;
    outColor = vec4(mix(vec3(0.003, 0.016, 0.034), color, 0.12 + 0.78 * pow(1.0 + ray.y, 5.0)), 1.0);
}
