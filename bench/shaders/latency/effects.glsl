// Building blocks of generated materials. Each takes a colour, a place and a parameter in 0..1,
// and is continuous, so that drivers agree on a long chain of them.
layout(binding = 0) uniform sampler2D pattern;

#ifdef FRAGMENT
#define SAMPLE(at) texture(pattern, at)
#else
#define SAMPLE(at) textureLod(pattern, at, 0.0)
#endif

vec3 layer(vec3 color, vec2 uv, float k) {
    return mix(color, SAMPLE(uv * 0.1 + k).rgb, 0.5 * k);
}

vec3 light(vec3 color, vec2 uv, float k) {
    vec3 n = normalize(vec3(uv - 0.5, 0.6));
    vec3 l = normalize(vec3(k - 0.5, 0.4, 0.8));
    vec3 h = normalize(l + vec3(0.0, 0.0, 1.0));
    return color * (0.5 + 0.5 * max(dot(n, l), 0.0)) + 0.2 * pow(max(dot(n, h), 0.0), 8.0 + 20.0 * k);
}

vec3 waves(vec3 color, vec2 uv, float k) {
    float height = 0.0, amplitude = 0.1;
    for (int octave = 0; octave < 4; octave++) {
        height += amplitude * sin(uv.x * 3.0 + k) * cos(uv.y * 2.0);
        uv = mat2(1.2, 0.9, -0.9, 1.2) * uv;
        amplitude *= 0.5;
    }
    return clamp(color + height, 0.0, 1.0);
}

vec3 fog(vec3 color, vec2 uv, float k) {
    return mix(vec3(0.5, 0.6, 0.7), color, exp(-k * length(uv) * 0.5));
}

vec3 grade(vec3 color, vec2 uv, float k) {
    float luminance = dot(color, vec3(0.2126, 0.7152, 0.0722));
    return clamp(mix(vec3(luminance), color, 0.7 + 0.5 * k) * vec3(1.05, 1.0, 0.95), 0.0, 1.0);
}

vec3 spot(vec3 color, vec2 uv, float k) {
    float radius = distance(uv, vec2(k, 1.0 - k));
    if (radius < 0.4) {
        color = mix(vec3(k, 0.9, 1.0 - k), color, smoothstep(0.0, 0.4, radius));
    }
    return color;
}

vec3 rim(vec3 color, vec2 uv, float k) {
    vec3 n = normalize(cross(vec3(1.0, 0.0, uv.x - k), vec3(0.0, 1.0, uv.y - 0.5)));
    vec3 bounced = reflect(vec3(0.0, 0.0, -1.0), n);
    return mix(color, bounced * 0.5 + 0.5, 0.1 + 0.9 * pow(clamp(1.0 - n.z, 0.0, 1.0), 3.0));
}
