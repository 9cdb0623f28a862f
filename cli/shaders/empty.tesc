// Stands in for a missing stage when `cranepipe compile` makes a pipeline.
layout(vertices = 3) out;

void main() {}
