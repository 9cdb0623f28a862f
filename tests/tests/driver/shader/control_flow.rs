//! Structured control flow: seeded random programs, and shapes that glslang never writes.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

use cranepipe_tests::*;
use fastrand::Rng;

use super::{check_words, module};

/// Statements over one unsigned variable, `x`, whose bits also decide each branch.
pub enum Statement {
    Mix(u32),
    If(u32, Vec<Statement>, Vec<Statement>),
    For(Vec<Statement>),
    DoWhile(Vec<Statement>),
    /// Each case has a label, or is the default, and falls through unless it breaks.
    Switch(Vec<(Option<u32>, Vec<Statement>)>),
    LeaveIf(u32, Flow),
    Leave(Flow),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Next,
    Break,
    Continue,
    Return,
}

const TRIPS: u32 = 3;
const SELECTORS: u32 = 16;

fn generate(rng: &mut Rng, depth: u32, exits: &[Flow]) -> Vec<Statement> {
    let in_loop = [Flow::Return, Flow::Break, Flow::Continue, Flow::Break, Flow::Continue];
    let mut statements = Vec::new();
    for _ in 0..rng.u32(1..3) {
        statements.push(Statement::Mix(rng.u32(..)));
        statements.push(match rng.u32(if depth == 0 { 5..7 } else { 0..6 }) {
            0 | 1 => Statement::If(
                rng.u32(8..30),
                generate(rng, depth - 1, exits),
                generate(rng, depth - 1, exits),
            ),
            2 => Statement::For(generate(rng, depth - 1, &in_loop)),
            3 => Statement::DoWhile(generate(rng, depth - 1, &in_loop)),
            4 => {
                let exits = [exits, &[Flow::Break]].concat();
                let mut labels: Vec<_> = (0..SELECTORS).map(Some).chain([None]).collect();
                rng.shuffle(&mut labels);
                labels.truncate(rng.usize(1..12));
                let case = |label| {
                    let inner = if rng.u32(..4) == 0 { depth - 1 } else { 0 };
                    let mut body = generate(rng, inner, &exits);
                    body.extend((rng.u32(..3) > 0).then_some(Statement::Leave(Flow::Break)));
                    (label, body)
                };
                Statement::Switch(labels.into_iter().map(case).collect())
            }
            5 => Statement::LeaveIf(rng.u32(8..29), exits[rng.usize(..exits.len())]),
            _ => Statement::Mix(rng.u32(..)),
        });
    }
    statements
}

fn print(statements: &[Statement], depth: u32) -> String {
    let leave = |flow| match flow {
        Flow::Break => "break;",
        Flow::Continue => "continue;",
        _ => "return x;",
    };
    let block = |statements: &[Statement]| print(statements, depth + 1);
    let line = |statement: &Statement| match statement {
        Statement::Mix(key) => format!("x = x * 2654435761u + {key}u;"),
        Statement::If(bit, then, otherwise) => {
            format!(
                "if ((x >> {bit} & 1u) == 0u) {{\n{}}} else {{\n{}}}",
                block(then),
                block(otherwise)
            )
        }
        Statement::For(body) => {
            format!("for (uint i = 0u; i < {TRIPS}u; i++) {{\n{}}}", block(body))
        }
        Statement::DoWhile(body) => format!(
            "{{ uint n{depth} = 0u; do {{\n{}}} while (++n{depth} < {TRIPS}u); }}",
            block(body)
        ),
        Statement::Switch(cases) => {
            let mut text = format!("switch ((x >> 20) % {SELECTORS}u) {{\n");
            for (label, body) in cases {
                let label = label.map_or("default".into(), |label| format!("case {label}u"));
                write!(text, "{label}:\n{}", block(body)).unwrap();
            }
            text + "}"
        }
        Statement::LeaveIf(bit, flow) => format!("if ((x >> {bit} & 7u) == 0u) {}", leave(*flow)),
        Statement::Leave(flow) => leave(*flow).into(),
    };
    statements.iter().map(|statement| line(statement) + "\n").collect()
}

fn run(statements: &[Statement], x: &mut u32) -> Flow {
    let broken_out_of =
        |flow: Option<Flow>| flow.filter(|&flow| flow != Flow::Break).unwrap_or(Flow::Next);
    let mut flows = statements.iter().map(|statement| match statement {
        Statement::Mix(key) => {
            *x = x.wrapping_mul(2_654_435_761).wrapping_add(*key);
            Flow::Next
        }
        Statement::If(bit, then, otherwise) => {
            run(if (*x >> bit) & 1 == 0 { then } else { otherwise }, x)
        }
        Statement::For(body) | Statement::DoWhile(body) => broken_out_of(
            (0..TRIPS)
                .map(|_| run(body, x))
                .find(|flow| matches!(flow, Flow::Break | Flow::Return)),
        ),
        Statement::Switch(cases) => {
            let find = |wanted| cases.iter().position(|(label, _)| *label == wanted);
            let first = find(Some((*x >> 20) % SELECTORS)).or(find(None)).unwrap_or(cases.len());
            broken_out_of(
                cases[first..]
                    .iter()
                    .map(|(_, body)| run(body, x))
                    .find(|&flow| flow != Flow::Next),
            )
        }
        Statement::LeaveIf(bit, _) if (*x >> bit) & 7 != 0 => Flow::Next,
        Statement::LeaveIf(_, flow) | Statement::Leave(flow) => *flow,
    });
    flows.find(|&flow| flow != Flow::Next).unwrap_or(Flow::Next)
}

/// The same shader with its calls inlined and its variables turned into phis.
pub fn with_phis(shader: &Shader) -> Shader {
    let passes = [
        "--eliminate-dead-branches",
        "--merge-return",
        "--inline-entry-points-exhaustive",
        "--eliminate-dead-functions",
        "--ssa-rewrite",
        "--merge-blocks",
    ];
    let mut command = Command::new("spirv-opt");
    command.args(passes).args(["-", "-o", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().expect("spirv-opt, from Debian's spirv-tools");
    child.stdin.take().unwrap().write_all(bytemuck::cast_slice(&shader.spirv)).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    Shader::new(shader.stage, bytemuck::pod_collect_to_vec(&output.stdout))
}

/// A shader that applies a few random functions to each word, and those functions.
pub fn random_program(seed: u64) -> (Shader, Vec<Vec<Statement>>) {
    let mut rng = Rng::with_seed(seed);
    let functions: Vec<_> = (0..4).map(|_| generate(&mut rng, 3, &[Flow::Return])).collect();
    let mut source = String::from(
        "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Words { uint words[]; };\n",
    );
    for (index, body) in functions.iter().enumerate() {
        writeln!(source, "uint f{index}(uint x) {{\n{}return x; }}", print(body, 0)).unwrap();
    }
    source +=
        "void main() { uint i = gl_LocalInvocationIndex; words[i] = f3(f2(f1(f0(words[i])))); }";
    (glsl(COMPUTE, &source), functions)
}

#[test]
fn random_structured_programs_diverge_and_reconverge() {
    at_each_width(|| {
        let gpu = gpu();
        for seed in 0..4 {
            let (shader, functions) = random_program(seed);
            for shader in [with_phis(&shader), shader] {
                check_words(&gpu, &shader, |mut x| {
                    for body in &functions {
                        run(body, &mut x);
                    }
                    x
                });
            }
        }
    });
}

/// The arms of a selection meet in a block that comes before its merge block.
pub const EARLY_JOIN: &str = "%bit = OpBitwiseAnd %uint %input %one
    %even = OpIEqual %bool %bit %zero
    %small = OpULessThan %bool %input %ten
    OpSelectionMerge %merge None
    OpBranchConditional %even %then %else
    %then = OpLabel
    OpBranchConditional %small %merge %join
    %else = OpLabel
    OpBranch %join
    %join = OpLabel
    %factor = OpPhi %uint %two %then %ten %else
    %product = OpIMul %uint %input %factor
    OpBranch %merge
    %merge = OpLabel
    %result = OpPhi %uint %one %then %product %join
    OpStore %slot %result";

/// One block loops to itself, its phis swap, and they are used after the loop.
pub const SWAPPING_LOOP: &str = "OpBranch %loop
    %loop = OpLabel
    %a = OpPhi %uint %one %entry %b %loop
    %b = OpPhi %uint %ten %entry %a %loop
    %i = OpPhi %uint %zero %entry %next %loop
    %next = OpIAdd %uint %i %one
    %again = OpULessThan %bool %i %input
    OpLoopMerge %done %loop None
    OpBranchConditional %again %loop %done
    %done = OpLabel
    %result = OpIMul %uint %a %next
    OpStore %slot %result";

pub const LONG_SWITCH: (&str, &str) = (
    "%ulong = OpTypeInt 64 0\n%shift = OpConstant %uint 31",
    "%wide = OpUConvert %ulong %input
    %selector = OpShiftLeftLogical %ulong %wide %shift
    OpSelectionMerge %merge None
    OpSwitch %selector %merge 0x100000000 %first 0x180000000 %second 0x200000000 %merge
    %first = OpLabel
    OpBranch %second
    %second = OpLabel
    %fell = OpPhi %uint %ten %first %one %entry
    OpBranch %merge
    %merge = OpLabel
    %result = OpPhi %uint %fell %second %input %entry
    OpStore %slot %result",
);

/// A pointer chosen at run time is stepped, and carried round a loop.
pub const VARIABLE_POINTER: (&str, &str) = (
    "%count = OpConstant %uint 64",
    "%first = OpAccessChain %word_pointer %buffer %zero %zero
    %length = OpArrayLength %uint %buffer 0
    %whole = OpIEqual %bool %length %count
    %start = OpSelect %word_pointer %whole %first %slot
    OpBranch %loop
    %loop = OpLabel
    %cursor = OpPhi %word_pointer %start %entry %stepped %loop
    %i = OpPhi %uint %zero %entry %next %loop
    %stepped = OpPtrAccessChain %word_pointer %cursor %one
    %next = OpIAdd %uint %i %one
    %again = OpULessThan %bool %i %index
    OpLoopMerge %done %loop None
    OpBranchConditional %again %loop %done
    %done = OpLabel
    %result = OpIMul %uint %input %ten
    OpStore %cursor %result",
);

#[test]
fn hand_written_control_flow_runs() {
    at_each_width(|| {
        let gpu = gpu();
        let shader = |(declarations, body)| assembly(COMPUTE, &module(declarations, body));
        check_words(&gpu, &shader(("", EARLY_JOIN)), |x| match x % 2 {
            0 if x < 10 => 1,
            0 => 2 * x,
            _ => 10 * x,
        });
        check_words(&gpu, &shader(("", SWAPPING_LOOP)), |x| (x + 1) * [1, 10][x as usize % 2]);
        check_words(&gpu, &shader(LONG_SWITCH), |x| match x {
            2 => 10,
            3 => 1,
            _ => x,
        });
        check_words(&gpu, &shader(VARIABLE_POINTER), |x| 10 * x);
    });
}
