// Stands in for a missing stage when `cranepipe compile` makes a pipeline.
layout(triangles) in;

void main() {}
