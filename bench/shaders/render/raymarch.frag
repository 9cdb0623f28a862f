#version 450
// A heavy fragment shader: sphere tracing of a distance field, with normals and ambient occlusion.
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;

float smoothMin(float a, float b, float k) {
    float h = clamp(0.5 + 0.5 * (b - a) / k, 0.0, 1.0);
    return mix(b, a, h) - k * h * (1.0 - h);
}

float field(vec3 p) {
    vec3 cell = vec3(mod(p.x, 3.0) - 1.5, p.y - 0.5, mod(p.z, 3.0) - 1.5);
    float ball = length(cell) - 0.6;
    float ring = length(vec2(length(cell.xz) - 1.0, cell.y + 0.3)) - 0.15;
    return smoothMin(min(ball, ring), p.y, 0.3);
}

vec3 normalAt(vec3 p) {
    vec2 e = vec2(0.01, -0.01);
    return normalize(e.xyy * field(p + e.xyy) + e.yyx * field(p + e.yyx)
        + e.yxy * field(p + e.yxy) + e.xxx * field(p + e.xxx));
}

void main() {
    vec2 screen = (uv * 2.0 - 1.0) * vec2(16.0 / 9.0, -1.0);
    vec3 origin = vec3(0.3, 3.5, 0.0);
    vec3 forward = normalize(vec3(0.4, -0.5, 1.0));
    vec3 right = normalize(cross(vec3(0.0, 1.0, 0.0), forward));
    vec3 ray = normalize(screen.x * right + screen.y * cross(forward, right) + 2.0 * forward);
    float t = 2.0;
    for (int i = 0; i < 32; i++) {
        float d = field(origin + ray * t);
        t += d;
        if (d < 0.001 * t || t > 40.0) break;
    }
    vec3 p = origin + ray * t;
    vec3 n = normalAt(p);
    float occlusion = 0.0;
    for (int i = 1; i <= 3; i++) {
        float h = 0.15 * float(i);
        occlusion += (h - field(p + n * h)) / float(i);
    }
    vec3 sun = normalize(vec3(-0.6, 0.7, -0.3));
    vec3 albedo = 0.5 + 0.35 * cos(p.y * 2.5 + vec3(0.0, 1.2, 2.4));
    vec3 color = albedo * (0.2 + max(dot(n, sun), 0.0)) * clamp(1.0 - 2.0 * occlusion, 0.1, 1.0);
    color += pow(max(dot(reflect(ray, n), sun), 0.0), 24.0) * 0.5;
    color = mix(vec3(0.6, 0.7, 0.85), color, exp(-0.004 * t * t));
    outColor = vec4(pow(color, vec3(1.0 / 2.2)), 1.0);
}
