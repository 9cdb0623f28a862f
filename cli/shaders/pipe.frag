// Polished copper with brass collars, lit by the sky and the lake.
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 surface;
layout(location = 0) out vec4 outColor;

void main() {
    vec3 n = normalize(normal), ray = rayTo(position), bounced = reflect(ray, n);
    float tarnish = smoothstep(0.35, 0.8, fractalNoise(vec2(surface.x * 1.5, n.z * 2.0), 3));
    vec3 metal = mix(mix(vec3(0.95, 0.42, 0.22), vec3(0.45, 0.26, 0.20), tarnish), vec3(1.2, 0.9, 0.4), surface.y);
    vec3 surroundings = clearSky(bounced) * (bounced.y < 0.0 ? 0.6 : 1.3);
    surroundings += vec3(1.6, 1.2, 1.0) * pow(max(dot(bounced, normalize(vec3(-0.5, 0.65, 0.55))), 0.0), 8.0);
    surroundings += vec3(0.05, 0.03, 0.025);
    surroundings += SUNLIGHT * 2.2 * pow(max(dot(bounced, SUN), 0.0), 5.0);
    float grazing = pow(clamp(1.0 + dot(ray, n), 0.0, 1.0), 5.0);
    outColor = vec4(throughHaze(surroundings * mix(metal, vec3(1.0), grazing), position), 1.0);
}
