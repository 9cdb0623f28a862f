// Cook-Torrance shading by the sun and the point lights of the frame.
const float PI = 3.14159265;

vec3 reflectance(vec3 n, vec3 v, vec3 l, vec3 albedo, float roughness) {
    vec3 h = normalize(v + l);
    float nl = max(dot(n, l), 0.0), nv = max(dot(n, v), 0.001), nh = max(dot(n, h), 0.0);
    float alpha2 = roughness * roughness * roughness * roughness;
    float denominator = nh * nh * (alpha2 - 1.0) + 1.0;
    float distribution = alpha2 / (PI * denominator * denominator);
    float k = (roughness + 1.0) * (roughness + 1.0) / 8.0;
    float visibility = 0.25 / ((nl * (1.0 - k) + k) * (nv * (1.0 - k) + k));
    float fresnel = 0.04 + 0.96 * pow(clamp(1.0 - dot(h, v), 0.0, 1.0), 5.0);
    return (albedo / PI * (1.0 - fresnel) + distribution * visibility * fresnel) * nl;
}

vec3 shade(vec3 position, vec3 n, vec3 albedo, float roughness, float sunlight) {
    vec3 v = normalize(frame.eye.xyz - position);
    vec3 color = albedo * mix(vec3(0.06, 0.05, 0.04), vec3(0.12, 0.16, 0.24), n.y * 0.5 + 0.5);
    color += reflectance(n, v, frame.sunDirection.xyz, albedo, roughness) * vec3(3.0, 2.7, 2.3) * sunlight;
    for (uint i = 0; i < frame.lightCount; i++) {
        vec3 toLight = frame.lights[i].position.xyz - position;
        float distance2 = dot(toLight, toLight);
        vec3 radiance = frame.lights[i].color.rgb / (1.0 + distance2);
        color += reflectance(n, v, toLight * inversesqrt(distance2), albedo, roughness) * radiance;
    }
    return color / (1.0 + color);
}
