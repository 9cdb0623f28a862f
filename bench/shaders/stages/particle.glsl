// A particle, as it lies in a vertex buffer: a position and an age, then a velocity and a lifetime.
layout(location = 0) in vec4 positionAge;
layout(location = 1) in vec4 velocityLife;
