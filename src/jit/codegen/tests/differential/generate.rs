//! Writes random programs whose results are fully defined: no races, and no NaN's payload is seen.
//!
//! Each statement and expression has its own seed, so one can be pruned without changing the others.
//! The ranges in each `match` on a random number are only odds: any others would be as valid.

mod expressions;
mod memory;

use std::cell::RefCell;
use std::collections::HashSet;

use cranepipe_host::sync::Lazy;
use cranepipe_ir::{
    Bool, Bounds, Builder, Function, Int, Label, Op, PrivateArray, Type, Value, Variable,
};
use fastrand::Rng;

use crate::edges::{self, Signature};
use crate::execute::Case;

const VARIABLES_PER_TYPE: usize = 3;
/// To pick `Generator::size` from.
const SIZES: [u32; 12] = [1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 8];
const MOST_BATCHES: u32 = 3;
const PRIVATE_LENGTHS: [u32; 4] = [7, 7, 10, 20];

static SIGNATURES: Lazy<Vec<Signature>> = Lazy::new(edges::signatures);
static EDGES: Lazy<[Vec<u64>; 8]> = Lazy::new(|| Type::ALL.map(edges::values));

/// The seeds of the parts to leave out.
pub type Pruned = HashSet<u64>;

/// The program, and the seeds of its parts.
pub fn program(seed: u64, lanes: u32, pruned: &Pruned) -> (Case, Vec<u64>) {
    let mut rng = Rng::with_seed(seed);

    let parts = RefCell::default();
    let routine = Builder::new_routine("random routine");
    let main = Builder::new("random");
    Generator::new(&routine, &mut rng, lanes, pruned, &parts).routine(&mut rng);
    Generator::new(&main, &mut rng, lanes, pruned, &parts).main(&mut rng);
    let function = main.finish();
    let case = Case {
        routine: calls_routine(&function).then(|| routine.finish()),
        function,
        lanes,
        input: memory::input(&mut rng),
        output: vec![0; memory::OUTPUT_BYTES as usize],
        number: rng.u64(..),
    };
    (case, parts.into_inner())
}

fn calls_routine(function: &Function) -> bool {
    let mut found = false;
    function.body.for_each_instruction(&mut |instruction| {
        found |= matches!(instruction.op, Op::Call { .. })
    });
    found
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

struct Generator<'b> {
    builder: &'b Builder,
    lanes: u32,
    pruned: &'b Pruned,
    parts: &'b RefCell<Vec<u64>>,
    /// The types that this program favours, so that values flow into each other.
    types: Vec<Type>,
    /// The first of each type is only given uniform expressions.
    variables: [[Variable; VARIABLES_PER_TYPE]; 8],
    /// With their elements' type and number.
    arrays: Vec<(PrivateArray, Type, u32)>,
    /// Those that a statement has stored, which are the ones worth reporting.
    changed: RefCell<HashSet<Variable>>,
    /// The most statements in the outermost block. Many small programs find more than a few large ones.
    size: u32,
    is_routine: bool,
}

/// What is true at a point in the program.
#[derive(Clone)]
struct Place<'b> {
    batch: Int<'b>,
    /// Whether every lane of every batch gets here, together.
    converged: bool,
    in_batches: bool,
    depth: u32,
    labels: Vec<Label>,
    counters: Vec<Int<'b>>,
}

impl<'b> Place<'b> {
    fn new(batch: Int<'b>) -> Self {
        Self {
            batch,
            converged: true,
            in_batches: false,
            depth: 0,
            labels: Vec::new(),
            counters: Vec::new(),
        }
    }

    fn inner(&self, converged: bool) -> Self {
        Self { converged: self.converged && converged, depth: self.depth + 1, ..self.clone() }
    }
}

impl<'b> Generator<'b> {
    fn new(
        builder: &'b Builder,
        rng: &mut Rng,
        lanes: u32,
        pruned: &'b Pruned,
        parts: &'b RefCell<Vec<u64>>,
    ) -> Self {
        Self {
            builder,
            lanes,
            pruned,
            parts,
            types: vec![
                Type::I32,
                Type::I32,
                Type::F32,
                Type::Bool,
                pick(rng, &Type::ALL),
                pick(rng, &Type::ALL),
            ],
            variables: Type::ALL.map(|ty| std::array::from_fn(|_| builder.variable(ty))),
            arrays: Vec::new(),
            changed: RefCell::default(),
            size: pick(rng, &SIZES),
            is_routine: false,
        }
    }

    /// The random numbers for the next part, unless it is pruned.
    fn part(&self, rng: &mut Rng) -> Option<Rng> {
        let seed = rng.u64(..);
        self.parts.borrow_mut().push(seed);
        (!self.pruned.contains(&seed)).then(|| Rng::with_seed(seed))
    }

    fn routine(mut self, rng: &mut Rng) {
        let builder = self.builder;
        self.is_routine = true;
        let words = [Type::I32, Type::F32].map(|ty| (ty, self.variables[ty as usize][1]));
        for (index, (ty, variable)) in (0..).zip(words) {
            builder.store_variable(variable, builder.emit_one(Op::Argument(index), &[], ty));
        }
        let place = Place { depth: 2, ..Place::new(builder.u32(0)).inner(false) };
        self.block(rng, &place, 3);
        for (index, (ty, _)) in (0..).zip(words) {
            builder.emit(Op::Return(index), &[self.expression(rng, &place, ty, false, 2)], &[]);
        }
    }

    fn main(mut self, rng: &mut Rng) {
        let builder = self.builder;
        for _ in 0..2 {
            let ty = pick(rng, &self.types);
            let elements = pick(rng, &PRIVATE_LENGTHS);
            self.arrays.push((builder.private_array(elements * ty.words()), ty, elements));
        }
        let batches = rng.u32(1..=MOST_BATCHES);
        let shape = self.part(rng).map_or(0, |mut rng| rng.u32(0..3));
        match shape {
            0 => self.invocation(rng, &Place::new(builder.u32(0))),
            1 => builder.for_range(builder.u32(0), batches, 1, |batch| {
                self.invocation(rng, &Place::new(batch))
            }),
            _ => {
                let batch = Int(builder, builder.begin_batches(batches));
                self.invocation(rng, &Place { in_batches: true, ..Place::new(batch) });
                builder.end(&[]);
            }
        }
    }

    fn invocation(&self, rng: &mut Rng, place: &Place<'b>) {
        let builder = self.builder;
        for &(array, ty, elements) in &self.arrays {
            builder.emit(Op::ClearPrivate(array), &[], &[]);
            let Some(rng) = &mut self.part(rng).filter(|rng| rng.get_seed().is_multiple_of(2))
            else {
                continue;
            };
            for element in rng.u32(0..2)..elements {
                builder.emit(
                    Op::StorePrivate(array, Bounds::Checked),
                    &[builder.u32(element * ty.words()).1, self.constant(rng, ty)],
                    &[],
                );
            }
        }
        let variables = || {
            let used = Type::ALL.into_iter().filter(|ty| self.types.contains(ty));
            used.flat_map(|ty| {
                self.variables[ty as usize].into_iter().enumerate().map(move |each| (ty, each))
            })
        };
        for (ty, (index, variable)) in variables() {
            if let Some(mut rng) = self.part(rng).filter(|rng| !rng.get_seed().is_multiple_of(8)) {
                builder.store_variable(variable, self.input(&mut rng, place, ty, index == 0));
            }
        }
        if let Some(mut rng) = self.part(rng)
            && place.in_batches
        {
            self.exchange(&mut rng, place);
        }
        self.block(rng, place, self.size);
        for (row, (_, (_, variable))) in (0..).zip(variables()) {
            if self.part(rng).is_some() && self.changed.borrow().contains(&variable) {
                self.report(place, row, builder.load_variable(variable));
            }
        }
    }

    fn block(&self, rng: &mut Rng, place: &Place<'b>, most: u32) {
        for _ in 0..rng.u32(1..=most.min(self.size + 1)) {
            if let Some(mut rng) = self.part(rng) {
                self.statement(&mut rng, place);
            }
        }
    }

    fn statement(&self, rng: &mut Rng, place: &Place<'b>) {
        let builder = self.builder;
        let may_nest = place.depth < 4;
        // The outermost block leans towards control flow, so that small programs have some.
        let kinds = if place.depth == 0 && rng.bool() { 7 } else { 24 };
        match rng.u32(0..kinds) {
            0..=3 if may_nest => self.branch(rng, place),
            4..=5 if may_nest && place.counters.len() < 2 => self.repeat(rng, place),
            6 if may_nest => builder.scope(|label| {
                let mut inner = place.inner(false);
                inner.labels.push(label);
                self.block(rng, &inner, 5);
            }),
            7..=9 if !place.labels.is_empty() => {
                builder.break_if(self.condition(rng, place), pick(rng, &place.labels));
            }
            7..=9 if place.converged && place.in_batches => self.exchange(rng, place),
            10..=13 if !self.is_routine => self.access(rng, place),
            14..=15 if !self.is_routine => {
                let (array, ty, _) = pick(rng, &self.arrays);
                let args =
                    [self.private_index(rng, place, ty), self.expression(rng, place, ty, false, 2)];
                builder.emit(Op::StorePrivate(array, Bounds::Checked), &args, &[]);
            }
            _ => {
                let ty = pick(rng, &self.types);
                let index = rng.usize(..VARIABLES_PER_TYPE);
                let value = self.expression(rng, place, ty, index == 0, 3);
                self.change(self.variables[ty as usize][index], value);
            }
        }
    }

    /// Stores a value in a variable that need not be uniform.
    fn keep(&self, rng: &mut Rng, value: Value) {
        let variables = &self.variables[self.builder.type_of(value) as usize];
        self.change(pick(rng, &variables[1..]), value);
    }

    fn change(&self, variable: Variable, value: Value) {
        self.changed.borrow_mut().insert(variable);
        self.builder.store_variable(variable, value);
    }

    fn branch(&self, rng: &mut Rng, place: &Place<'b>) {
        let together = rng.u32(0..4) == 0;
        let condition = if together { self.common(rng).lt(2) } else { self.condition(rng, place) };
        let inner = place.inner(together);
        self.builder.begin_if(condition.1);
        self.arm(rng, &inner);
        self.builder.begin_else(&[]);
        if rng.bool() {
            self.arm(rng, &inner);
        }
        self.builder.end(&[]);
    }

    fn arm(&self, rng: &mut Rng, place: &Place<'b>) {
        self.block(rng, place, 4);
        if let Some(mut rng) = self.part(rng)
            && !place.labels.is_empty()
            && rng.u32(0..4) == 0
        {
            self.builder.break_to(pick(&mut rng, &place.labels), &[]);
        }
    }

    fn repeat(&self, rng: &mut Rng, place: &Place<'b>) {
        let builder = self.builder;
        let kind = rng.u32(0..5);
        let end = match kind {
            0 | 1 => builder.u32(rng.u32(0..7)),
            2 => self.common(rng),
            _ => Int(builder, self.expression(rng, place, Type::I32, kind == 3, 1)) & 7,
        };
        let start = if kind == 4 && rng.bool() {
            builder.lane_index() & 3
        } else {
            builder.u32(rng.u32(0..2))
        };
        let (label, parameters) = builder.begin_loop(&[start.1], rng.bool());
        let counter = Int(builder, parameters[0]);
        let mut inner = place.inner(kind < 3 && rng.bool());
        inner.counters.push(counter);
        if !inner.converged {
            inner.labels.push(label);
        }
        let tests_first = rng.u32(0..4) != 0;
        let next = counter + rng.u32(1..3);
        if tests_first {
            builder.break_if(counter.ge(end), label);
        }
        builder.scope(|next_iteration| {
            if !inner.converged {
                inner.labels.push(next_iteration);
            }
            self.block(rng, &inner, 5);
        });
        if !tests_first {
            builder.if_else(next.signed_lt(end), || {}, || builder.break_to(label, &[]));
        }
        builder.end(&[next.1]);
    }

    fn condition(&self, rng: &mut Rng, place: &Place<'b>) -> Bool<'b> {
        let uniform = rng.u32(0..3) == 0;
        match rng.u32(0..4) {
            0 => self.id(place).lt(rng.u32(0..2 * self.lanes)),
            1 => (Int(self.builder, self.expression(rng, place, Type::I32, uniform, 1))
                & rng.u32(1..8))
            .eq(0),
            _ => Bool(self.builder, self.expression(rng, place, Type::Bool, uniform, 2)),
        }
    }

    /// The invocation's number.
    fn id(&self, place: &Place<'b>) -> Int<'b> {
        place.batch * self.lanes + self.builder.lane_index()
    }
}
