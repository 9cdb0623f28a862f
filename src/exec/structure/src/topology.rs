//! Decides the shape of a tree: which slot is which node, and which primitive.

use cranepipe_host::Pool;
use cranepipe_ir::ray::slot::{CHILDREN, IS_NODE, MOST_DEPTH, ROOT};

use crate::map_owned;
use crate::node::Link;
use crate::split::{Part, Reference};

/// One thread makes all of a subtree with no more primitives than this.
const MOST_IN_A_TASK: usize = 8192;

/// What a slot is, in one word.
#[derive(Clone, Copy)]
pub struct Role(u32);

impl Role {
    pub const VACANT: Self = Self(!IS_NODE);

    pub fn leaf(primitive: u32) -> Self {
        Self(primitive << 1)
    }

    pub fn node(link: Link) -> Self {
        Self(link.0)
    }

    /// The link of a node, or else the number of a primitive.
    pub fn link(self) -> Result<Link, u32> {
        if self.0 & IS_NODE == 0 { Err(self.0 >> 1) } else { Ok(Link(self.0)) }
    }

    fn moved_by(self, slots: usize) -> Self {
        self.link().map_or(self, |link| Self::node(link.moved_by(slots)))
    }
}

/// No tree has more slots. Only a full node has children that are pairs, or have nodes below them. So the
/// worst tree has a node for every two primitives, and a third as many again above those.
pub fn most_slots(primitives: u64) -> u64 {
    primitives.saturating_add(primitives.saturating_mul(2) / 3).saturating_add(2)
}

/// The role of each slot, from the header on.
pub fn arrange(pool: &Pool, references: &mut [Reference]) -> Vec<Role> {
    let mut roles = vec![Role::VACANT; ROOT as usize + 1];
    if references.is_empty() {
        return roles;
    }
    // The large nodes are divided a level at a time.
    let mut open = vec![(ROOT as usize, Part::new(references))];
    let mut tasks = Vec::new();
    for depth in 1.. {
        let small = open.extract_if(.., |(_, part)| part.len() <= MOST_IN_A_TASK);
        tasks.extend(small.map(|(slot, part)| (slot, part, depth)));
        if open.is_empty() {
            break;
        }
        let level = std::mem::take(&mut open);
        for (slot, division) in map_owned(pool, level, |(slot, part)| (slot, divide(part, depth))) {
            let first_child = division.place(&mut roles, slot);
            open.extend((first_child..).zip(division.into_parts()));
        }
    }
    let subtrees = map_owned(pool, tasks, |(slot, part, depth)| {
        let mut roles = Vec::with_capacity(most_slots(part.len() as u64) as usize);
        roles.push(Role::VACANT);
        grow(&mut roles, 0, part, depth);
        (slot, roles)
    });
    roles.reserve(subtrees.iter().map(|(_, subtree)| subtree.len()).sum());
    for (slot, subtree) in subtrees {
        let distance = roles.len() - 1;
        roles[slot] = subtree[0].moved_by(distance);
        roles.extend(subtree[1..].iter().map(|role| role.moved_by(distance)));
    }
    roles
}

fn grow(roles: &mut Vec<Role>, slot: usize, mut part: Part<'_>, depth: u32) {
    if let [only] = part.references {
        roles[slot] = Role::leaf(only.number());
    } else if part.len() <= CHILDREN {
        let axes = [part.sort(); CHILDREN];
        roles[slot] = Role::node(Link::new(roles.len(), &axes[1..part.len()]));
        roles.extend(part.references.iter().map(|reference| Role::leaf(reference.number())));
    } else {
        let division = divide(part, depth);
        let first_child = division.place(roles, slot);
        for (slot, part) in (first_child..).zip(division.into_parts()) {
            grow(roles, slot, part, depth + 1);
        }
    }
}

/// The children of a node, and the axis of each gap between them.
#[derive(Default)]
struct Division<'a> {
    parts: [Part<'a>; CHILDREN],
    axes: [usize; CHILDREN],
    count: usize,
}

impl<'a> Division<'a> {
    /// Makes `slot` the node, and gives the first of the new slots of its children.
    fn place(&self, roles: &mut Vec<Role>, slot: usize) -> usize {
        let first_child = roles.len();
        roles[slot] = Role::node(Link::new(first_child, &self.axes[..self.count - 1]));
        roles.resize(first_child + self.count, Role::VACANT);
        first_child
    }

    fn into_parts(self) -> impl Iterator<Item = Part<'a>> {
        self.parts.into_iter().take(self.count)
    }
}

fn divide(part: Part<'_>, depth: u32) -> Division<'_> {
    // Uneven parts might not fit in the levels that are left.
    let must_halve = part.len() as u64 > (CHILDREN as u64).pow(MOST_DEPTH - depth);
    let mut division = Division { count: 1, ..Division::default() };
    let Division { parts, axes, count } = &mut division;
    parts[0] = part;
    while *count < CHILDREN {
        let weight = |part: &Part<'_>| if must_halve { part.len() as f32 } else { part.area };
        let large = (0..*count).filter(|&index| parts[index].len() > CHILDREN);
        let heaviest = large
            .max_by(|&first, &second| weight(&parts[first]).total_cmp(&weight(&parts[second])));
        let pair = || (0..*count).find(|&index| parts[index].len() == 2);
        let Some(index) = heaviest.or_else(pair) else { break };
        let (axis, [first, second]) = std::mem::take(&mut parts[index]).split(must_halve);
        for later in (index + 1..*count).rev() {
            parts.swap(later, later + 1);
            axes[later] = axes[later - 1];
        }
        (parts[index], parts[index + 1], axes[index]) = (first, second, axis);
        *count += 1;
    }
    division
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bounds::Bounds;

    /// Marks the primitives below a slot, and gives the number of nodes on the longest path.
    fn visit(roles: &[Role], slot: usize, times_seen: &mut [u32]) -> u32 {
        match roles[slot].link() {
            Ok(link) => {
                assert!(link.children().start > slot);
                1 + link.children().map(|child| visit(roles, child, times_seen)).max().unwrap()
            }
            Err(primitive) => {
                times_seen[primitive as usize] += 1;
                0
            }
        }
    }

    #[test]
    fn every_tree_has_each_primitive_once_and_keeps_within_its_limits() {
        let mut random = fastrand::Rng::with_seed(19);
        let pool = Pool::shared();
        for round in 0..400 {
            let count = if round < 4 { 20_000 } else { random.usize(1..300) };
            let mut place = |number: usize| match round % 4 {
                0 => [random.f32(), random.f32(), random.f32(), 0.0],
                1 => [1.0; 4],
                // Each plane cuts off just one of these, and just a pair of those.
                2 => [0.5f32.powi(number as i32 % 170 - 55); 4],
                _ => [0.3f32.powi(number as i32 / 2 % 90 - 30), 0.0, 0.0, 0.0],
            };
            let reference = |number| {
                let corner = place(number);
                let bounds = Bounds::around([corner, corner.map(|it| it * 1.01)]).unwrap();
                Reference::new(bounds, number as u32)
            };
            let roles = arrange(&pool, &mut (0..count).map(reference).collect::<Vec<_>>());
            let mut times_seen = vec![0; count];
            assert!(visit(&roles, ROOT as usize, &mut times_seen) <= MOST_DEPTH);
            assert!(times_seen.iter().all(|&times| times == 1));
            assert!(roles.len() as u64 <= most_slots(count as u64), "{} for {count}", roles.len());
        }
    }
}
