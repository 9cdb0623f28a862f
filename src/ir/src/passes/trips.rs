//! Finds how often a loop runs, by running the few instructions that decide it on constants.

use smallvec::SmallVec;

use crate::facts::Facts;
use crate::{Block, Exit, Function, Instruction, Label, Node, Op, Value, evaluate};

const MOST_TRIPS: u32 = 256;
/// How many of a loop's exits are tried, each at the price of a walk through its body.
const MOST_TESTS: usize = 3;
/// The most values that the exit test and the counters' updates may involve.
const MOST_VALUES: usize = 16;

pub(super) struct Trips {
    /// How many times the exit test is passed. Other breaks may end the loop sooner.
    pub count: u32,
    /// The position of the exit test in the body.
    pub test: usize,
    pub counters: SmallVec<[Counter; 2]>,
}

/// A loop parameter that the exit test depends on, with the values that it takes.
pub(super) struct Counter {
    pub parameter: Value,
    pub before_test: Facts,
    pub after_test: Option<Facts>,
}

/// `outside` gives the constant, if any, that a value from outside the loop holds.
pub(super) fn count(
    function: &Function,
    node: &Node,
    outside: &dyn Fn(Value) -> Option<u64>,
) -> Option<Trips> {
    let Node::Loop { label, parameters, initial, body, .. } = node else {
        return None;
    };
    let Exit::Yield(next) = &body.exit else {
        return None;
    };
    let subject = Subject { function, parameters, initial, next, body, outside };
    let tests =
        body.nodes.iter().enumerate().filter_map(|(at, node)| Some((at, exit_test(node, *label)?)));
    tests
        .take(MOST_TESTS)
        .find_map(|(at, (condition, exits_on))| subject.run(at, condition, exits_on))
}

/// The condition, and its value when it leaves the loop.
fn exit_test(node: &Node, label: Label) -> Option<(Value, u64)> {
    let Node::If { condition, then, otherwise, .. } = node else {
        return None;
    };
    let leaves = |arm: &Block| matches!(arm.exit, Exit::Break(to, _) if to == label);
    let exits_on = if leaves(otherwise) {
        false
    } else if leaves(then) {
        true
    } else {
        return None;
    };
    Some((*condition, exits_on.into()))
}

/// The loop that is being counted.
struct Subject<'a> {
    function: &'a Function,
    parameters: &'a [Value],
    initial: &'a [Value],
    next: &'a [Value],
    body: &'a Block,
    outside: &'a dyn Fn(Value) -> Option<u64>,
}

type Involved = SmallVec<[Value; MOST_VALUES]>;

impl<'a> Subject<'a> {
    /// Every value that the condition depends on in any iteration, and the instructions among them.
    fn slice(&self, condition: Value) -> Option<(Involved, SmallVec<[&'a Instruction; 8]>)> {
        let mut values = Involved::from_slice(&[condition]);
        loop {
            let mut steps = SmallVec::new();
            for node in self.body.nodes.iter().rev() {
                if !node.results().iter().any(|result| values.contains(result)) {
                    continue;
                }
                let Node::Instruction(step @ Instruction { op: Op::Alu(_), .. }) = node else {
                    return None;
                };
                steps.insert(0, step);
                step.args.iter().try_for_each(|&arg| involve(&mut values, arg))?;
            }
            let before = values.len();
            for (parameter, &next) in self.parameters.iter().zip(self.next) {
                if values.contains(parameter) {
                    involve(&mut values, next)?;
                }
            }
            if values.len() == before {
                return Some((values, steps));
            }
        }
    }

    /// Runs the loop's counters until `condition` has the value `exits_on`.
    fn run(&self, test: usize, condition: Value, exits_on: u64) -> Option<Trips> {
        let (values, steps) = self.slice(condition)?;
        let slot =
            |value: Value| values.iter().position(|&involved| involved == value).unwrap_or(0);
        let mut bits = [0; MOST_VALUES];
        let mut counters = SmallVec::<[Counter; 2]>::new();
        // The slot of each counter, and that of its next value.
        let mut updates = SmallVec::<[(usize, usize); 2]>::new();
        for (at, &value) in values.iter().enumerate() {
            if let Some(index) = self.parameters.iter().position(|&parameter| parameter == value) {
                bits[at] = (self.outside)(self.initial[index])?;
                counters.push(Counter {
                    parameter: value,
                    before_test: Facts::exactly(bits[at]),
                    after_test: None,
                });
                updates.push((at, slot(self.next[index])));
            } else if steps.iter().all(|step| step.results[0] != value) {
                bits[at] = (self.outside)(value)?;
            }
        }
        for count in 0..=MOST_TRIPS {
            for step in &steps {
                let Op::Alu(op) = step.op else { return None };
                let operands = std::array::from_fn(|index| {
                    step.args.get(index).map_or(0, |&arg| bits[slot(arg)])
                });
                let from = self.function.type_of(step.args[0]);
                let to = self.function.type_of(step.results[0]);
                bits[slot(step.results[0])] = evaluate(op, from, to, operands);
            }
            if bits[slot(condition)] == exits_on {
                return Some(Trips { count, test, counters });
            }
            let passed = bits;
            for (counter, &(at, next)) in counters.iter_mut().zip(&updates) {
                bits[at] = passed[next];
                counter.after_test = Some(counter.before_test);
                counter.before_test = counter.before_test.or(Facts::exactly(bits[at]));
            }
        }
        None
    }
}

/// `None` if there are now too many values.
fn involve(values: &mut Involved, value: Value) -> Option<()> {
    if !values.contains(&value) {
        values.push(value);
    }
    (values.len() <= MOST_VALUES).then_some(())
}
