//! The shape of a paper crane, and where each of the flock flies.

type Point = [f32; 3];

/// A place, a size, then the heading, climb, bank and wing beat in radians.
pub type Crane = [f32; 8];

/// Corners of triangles, three at a time. The head points along x and the wings spread along z.
pub fn folded_crane() -> Vec<Point> {
    let back = [0.0, 0.36, 0.0];
    let collar = [0.23, 0.10, 0.0];
    let shoulder = [0.25, 0.04, 0.11];
    let armpit = [0.0, 0.02, 0.17];
    let keel = [0.15, -0.27, 0.05];
    let belly = [0.0, -0.24, 0.12];
    let wrist = [0.40, 0.15, 0.48];
    let crease = [0.0, 0.06, 0.50];
    let wing_tip = [0.0, 0.26, 1.50];
    let breast = [0.38, -0.06, 0.075];
    let throat = [0.42, -0.12, 0.0];
    // The front right quarter. The tail is folded like the neck, but has no head.
    let quarter = |top: Point, under: Point| {
        [
            [back, collar, shoulder],
            [back, shoulder, armpit],
            [armpit, shoulder, keel],
            [armpit, keel, belly],
            [armpit, shoulder, wrist],
            [armpit, wrist, crease],
            [crease, wrist, wing_tip],
            [shoulder, keel, breast],
            [keel, breast, throat],
            [collar, shoulder, breast],
            [collar, breast, top],
            [breast, under, top],
            [breast, throat, under],
        ]
    };
    let crown = [0.90, 0.80, 0.0];
    let cheek = [0.90, 0.68, 0.035];
    let beak = [1.19, 0.58, 0.0];
    let tail_tip = [1.12, 0.88, 0.0];
    let front = quarter(crown, cheek).into_iter().chain([[crown, cheek, beak]]).flatten();
    let rear = quarter(tail_tip, tail_tip).into_iter().flatten().map(|[x, y, z]| [-x, y, z]);
    let right: Vec<Point> = front.chain(rear).collect();
    right.iter().copied().chain(right.iter().map(|&[x, y, z]| [x, y, -z])).collect()
}

/// A few cranes near the camera, and a stream of them that comes over the arches.
pub fn flock() -> Vec<Crane> {
    let mut cranes = vec![
        [-2.55, 2.45, -6.8, 1.25, 2.62, 0.12, 0.36, 0.50],
        [-0.85, 4.95, -9.6, 0.80, 2.85, 0.18, 0.50, 0.55],
        [-0.75, 0.85, -9.5, 0.72, 2.75, 0.10, 0.15, 0.50],
        [-7.90, 3.10, -12.5, 0.75, 2.75, 0.25, 0.45, 0.50],
    ];
    const STREAM: usize = 24;
    let mut random = fastrand::Rng::with_seed(5);
    let mut jitter = |amount: f32| (random.f32() * 2.0 - 1.0) * amount;
    for index in 0..STREAM {
        let progress = index as f32 / STREAM as f32;
        let depth = 13.0 + 26.0 * libm::powf(progress, 1.3);
        let bearing = 0.42 - 0.42 * libm::expf(-progress * 2.2);
        let x = bearing * depth + jitter(1.6);
        let y = 4.6 + progress * 7.0 + jitter(1.7);
        cranes.push([
            x,
            y,
            -depth,
            0.5,
            2.5 + jitter(0.3),
            0.15 + jitter(0.15),
            0.3 + jitter(0.3),
            0.35 + jitter(0.45),
        ]);
    }
    cranes
}
