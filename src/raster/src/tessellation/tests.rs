use std::collections::{BTreeSet, HashMap};

use super::*;

const SPACINGS: [Spacing; 3] = [Spacing::Equal, Spacing::FractionalEven, Spacing::FractionalOdd];

fn tessellated(domain: Domain, spacing: Spacing, outer: [f32; 4], inner: [f32; 2]) -> Tessellator {
    let mode = TessellationMode { domain, spacing, is_reversed: false, makes_points: false };
    let levels = Levels::new(mode, outer, inner).unwrap();
    let mut tessellator = Tessellator::default();
    tessellator.tessellate(&levels);
    assert!(tessellator.primitives.len() as u32 <= levels.most_primitives());
    assert!(tessellator.point_count() <= levels.most_primitives());
    tessellator
}

fn random_level(random: &mut fastrand::Rng) -> f32 {
    match random.u32(..4) {
        0 => 1.0,
        1 => (random.u32(1..70) as f32).next_up(),
        2 => random.u32(1..6) as f32,
        _ => 0.01 + random.f32() * 70.0,
    }
}

#[test]
fn triangles_cover_the_domain_once_and_share_their_inner_edges() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..240 {
        let (domain, doubled_area) = [(Domain::Triangles, 1), (Domain::Quads, 2)][round % 2];
        let outer = [(); 4].map(|()| random_level(&mut random));
        let inner = [(); 2].map(|()| random_level(&mut random));
        let spacing = SPACINGS[round % 3];
        let has_flat_ring =
            spacing == Spacing::FractionalOdd && inner.iter().any(|&level| level <= 1.0);
        let patch = tessellated(domain, spacing, outer, inner);
        let point = |number: u32| {
            [&patch.u, &patch.v].map(|axis| (axis[number as usize] * ONE as f32) as i64)
        };
        let mut total = 0;
        let mut edges = HashMap::new();
        for &[a, b, c] in &patch.primitives {
            let [[u0, v0], [u1, v1], [u2, v2]] = [a, b, c].map(point);
            let area = (u1 - u0) * (v2 - v0) - (u2 - u0) * (v1 - v0);
            assert!(area > 0 || (area == 0 && has_flat_ring), "{domain:?} {outer:?} {inner:?}");
            total += area;
            for (from, to) in [(a, b), (b, c), (c, a)] {
                *edges.entry((from.min(to), from.max(to))).or_insert(0) += 1;
            }
        }
        assert_eq!(total, doubled_area * i64::from(ONE).pow(2));
        let is_on_border = |number| {
            let [u, v] = point(number);
            let far = if domain == Domain::Quads { u.max(v) } else { u + v };
            u == 0 || v == 0 || far == ONE.into()
        };
        for ((from, to), uses) in edges {
            assert!(uses == 2 || (uses == 1 && is_on_border(from) && is_on_border(to)));
        }
    }
}

#[test]
fn an_edge_depends_on_its_own_level_alone_and_reads_the_same_from_both_ends() {
    let mut random = fastrand::Rng::with_seed(2);
    for round in 0..120 {
        let spacing = SPACINGS[round % 3];
        let level = random_level(&mut random);
        let mut edge_of = |domain, edge: usize| {
            let mut outer = [(); 4].map(|()| random_level(&mut random));
            outer[edge] = level;
            let patch = tessellated(domain, spacing, outer, [random_level(&mut random); 2]);
            let along = |(&u, &v): (&f32, &f32)| match (domain, edge) {
                (_, 0) => (u == 0.0).then_some(v),
                (_, 1) => (v == 0.0).then_some(u),
                (Domain::Triangles, _) => (1.0 - u - v == 0.0).then_some(u),
                (_, 2) => (u == 1.0).then_some(v),
                _ => (v == 1.0).then_some(u),
            };
            patch
                .u
                .iter()
                .zip(&patch.v)
                .filter_map(along)
                .map(f32::to_bits)
                .collect::<BTreeSet<_>>()
        };
        let expected = edge_of(Domain::Quads, 3);
        for edge in 0..3 {
            assert_eq!(edge_of(Domain::Quads, edge), expected);
            assert_eq!(edge_of(Domain::Triangles, edge), expected);
        }
        let mirrored = expected.iter().map(|&bits| (1.0 - f32::from_bits(bits)).to_bits());
        assert_eq!(mirrored.collect::<BTreeSet<_>>(), expected);
    }
}

#[test]
fn fractional_spacing_has_two_short_segments() {
    let lines =
        tessellated(Domain::Isolines, Spacing::FractionalOdd, [1.5, 4.0, 0.0, 0.0], [0.0; 2]);
    // Half-way from three segments to five, the short ones are half of a fifth.
    let in_thirtieths = lines.u[..6].iter().map(|position| (position * 30_000.0).round() / 1000.0);
    assert!(in_thirtieths.eq([0.0, 8.0, 11.0, 19.0, 22.0, 30.0]), "{:?}", lines.u);
    assert_eq!(lines.v, [[0.0; 6], [0.5; 6]].concat());
    assert_eq!(lines.primitives.len(), 10);
}

#[test]
fn only_an_outer_level_that_the_domain_uses_discards_a_patch() {
    let is_kept = |domain, outer| {
        let spacing = Spacing::Equal;
        let mode = TessellationMode { domain, spacing, is_reversed: false, makes_points: false };
        Levels::new(mode, outer, [-1.0, f32::NAN]).is_some()
    };
    assert!(is_kept(Domain::Triangles, [1.0, 1.0, 0.1, 0.0]));
    assert!(!is_kept(Domain::Quads, [1.0, 1.0, 0.1, 0.0]));
    assert!(!is_kept(Domain::Isolines, [1.0, f32::NAN, 1.0, 1.0]));
}

#[test]
fn no_triangle_of_a_quad_lies_flat_on_one_ring() {
    let inner = [8.0, 12.0];
    let patch = tessellated(Domain::Quads, Spacing::Equal, [14.0, 16.0, 18.0, 22.0], inner);
    let ring_of = |point: u32| {
        let [u, v] = [&patch.u, &patch.v].map(|axis| axis[point as usize]);
        (u.min(1.0 - u) * inner[0]).min(v.min(1.0 - v) * inner[1]).round()
    };
    for corners in &patch.primitives {
        let [a, b, c] = corners.map(ring_of);
        assert!(a != b || b != c, "{corners:?} is all on ring {a}");
    }
}

#[test]
fn an_odd_inner_level_of_one_leaves_no_point_inside() {
    let patch = tessellated(Domain::Quads, Spacing::FractionalOdd, [5.0; 4], [1.0; 2]);
    for (&u, &v) in patch.u.iter().zip(&patch.v) {
        assert!(u.fract() == 0.0 || v.fract() == 0.0, "({u}, {v})");
    }
}
