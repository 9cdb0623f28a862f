//! What the passes promise beyond keeping results, which the code generators' differential test covers.

mod checking;
mod memory;
mod optimising;
mod preparing;

use cranepipe_ir::{Block, Builder, Function, Int, Memory, Node, Op, Sharing, Value};

fn build(body: impl FnOnce(&Builder)) -> Function {
    let builder = Builder::new("test");
    body(&builder);
    Function { lane_count: Some(16), ..builder.finish() }
}

fn input(builder: &Builder) -> Memory<'_> {
    Memory::checked(builder.parameter(0), builder.u32(1024), Sharing::Constant)
}

fn output(builder: &Builder) -> Memory<'_> {
    Memory::trusted(builder.parameter(1), Sharing::Shared)
}

/// A word of which nothing is known.
fn unknown(builder: &Builder, row: u32) -> Int<'_> {
    input(builder).load_u32(builder.lane_index() * 4 + row * 64)
}

fn report(builder: &Builder, value: Value) {
    output(builder).store(builder.lane_index() * 4, &[value]);
}

/// Every node, with the number of loops and batches around it.
fn nodes(function: &Function) -> Vec<(u32, &Node)> {
    fn walk<'a>(block: &'a Block, depth: u32, found: &mut Vec<(u32, &'a Node)>) {
        for node in &block.nodes {
            found.push((depth, node));
            let repeats = matches!(node, Node::Loop { .. } | Node::Batches { .. });
            node.blocks().for_each(|inner| walk(inner, depth + u32::from(repeats), found));
        }
    }
    let mut found = Vec::new();
    walk(&function.body, 0, &mut found);
    found
}

/// The loop depth of each instruction whose operation passes the test.
fn depths(function: &Function, test: impl Fn(Op) -> bool) -> Vec<u32> {
    let passes =
        |node: &Node| matches!(node, Node::Instruction(instruction) if test(instruction.op));
    nodes(function).into_iter().filter(|(_, node)| passes(node)).map(|(depth, _)| depth).collect()
}

fn count(function: &Function, op: Op) -> usize {
    depths(function, |other| other == op).len()
}

fn constructs(function: &Function) -> Vec<&'static str> {
    let name = |(_, node): (u32, &Node)| match node {
        Node::Instruction(_) => None,
        Node::If { .. } => Some("if"),
        Node::Scope { .. } => Some("scope"),
        Node::Loop { .. } => Some("loop"),
        Node::Batches { .. } => Some("batches"),
    };
    nodes(function).into_iter().filter_map(name).collect()
}
