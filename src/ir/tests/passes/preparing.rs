//! Contraction, unrolling and the promotion of private arrays.

use cranepipe_ir::passes::{optimise, prepare_shader};
use cranepipe_ir::{Alu, Bounds, Builder, Float, Function, Int, Math, Op, Type, Var};

use crate::{build, constructs, count, depths, input, report, unknown};

fn product_plus_addend(builder: &Builder) -> [Float<'_>; 2] {
    let [a, b, c] = [0, 1, 2].map(|row| unknown(builder, row).as_float());
    let product = Var::new(a.math(Math::LooseMul, &[b])).get();
    [product, product.math(Math::LooseAdd, &[c])]
}

#[test]
fn a_product_is_contracted_however_many_uses_it_has() {
    for first_reported in [0, 1] {
        let function = prepare_shader(build(|builder| {
            for value in &product_plus_addend(builder)[first_reported..] {
                report(builder, value.1);
            }
        }));
        assert_eq!(count(&function, Op::Alu(Alu::Fma)), 1, "{function}");
        assert_eq!(count(&function, Op::Alu(Alu::FMul)), 1 - first_reported, "{function}");
    }
}

#[test]
fn an_exact_product_is_not_contracted_beside_an_equal_loose_one() {
    let function = prepare_shader(build(|builder| {
        let [a, b] = [0, 1].map(|row| unknown(builder, row).as_float());
        report(builder, a.math(Math::LooseMul, &[b]).1);
        report(builder, (a * b).math(Math::LooseAdd, &[a]).1);
    }));
    assert_eq!(count(&function, Op::Alu(Alu::Fma)), 0, "{function}");
}

#[test]
fn a_loose_product_is_not_fused_against_an_exact_one() {
    let function = prepare_shader(build(|builder| {
        let [a, b, scale] = [0, 1, 2].map(|row| unknown(builder, row).as_float());
        let loose = b.math(Math::LooseMul, &[scale]);
        report(builder, (a * scale).math(Math::LooseSub, &[loose]).1);
    }));
    assert_eq!(count(&function, Op::Alu(Alu::Fma)), 0, "{function}");
}

#[test]
fn optimising_alone_contracts_nothing() {
    let function = optimise(build(|builder| report(builder, product_plus_addend(builder)[1].1)));
    assert_eq!(count(&function, Op::Alu(Alu::Fma)), 0, "{function}");
}

fn inner_product(steps: u32) -> Function {
    prepare_shader(build(|builder| {
        let sum = Var::new(builder.f32(0.0));
        builder.for_range(builder.u32(0), steps, 1, |step| {
            let [a, b] =
                [4, 8].map(|stride| input(builder).load_f32(step * stride + unknown(builder, 0)));
            sum.set(a.mul_add(b, sum.get()));
        });
        report(builder, sum.get().1);
    }))
}

#[test]
fn a_short_loop_is_unrolled_and_a_long_one_is_not() {
    assert_eq!(depths(&inner_product(16), |op| op == Op::Alu(Alu::Fma)), [0; 16]);
    assert_eq!(depths(&inner_product(100), |op| op == Op::Alu(Alu::Fma)), [1]);
}

#[test]
fn an_array_indexed_by_nested_counters_leaves_memory() {
    let function = prepare_shader(build(|builder| {
        let array = builder.private_array(64);
        let load = |word: Int| {
            Int(
                builder,
                builder.emit_one(Op::LoadPrivate(array, Bounds::Checked), &[word.1], Type::I32),
            )
        };
        builder.emit(Op::ClearPrivate(array), &[], &[]);
        builder.for_range(builder.u32(0), unknown(builder, 0), 1, |step| {
            builder.for_range(builder.u32(0), 8, 1, |row| {
                builder.for_range(row, 8, 1, |column| {
                    let word = row * 8 + column;
                    builder.emit(
                        Op::StorePrivate(array, Bounds::Checked),
                        &[word.1, (load(word) + step * word).1],
                        &[],
                    );
                });
            });
        });
        builder.for_range(builder.u32(0), 64, 1, |word| report(builder, load(word).1));
    }));
    assert!(function.private_arrays.is_empty(), "{function}");
    assert_eq!(constructs(&function), ["loop", "if"]);
}

#[test]
fn a_variable_that_was_never_stored_is_zero() {
    let read = prepare_shader(build(|builder| {
        report(builder, builder.load_variable(builder.variable(Type::I32)))
    }));
    let zero = prepare_shader(build(|builder| report(builder, builder.u32(0).1)));
    assert_eq!(read.to_string(), zero.to_string());
}

fn lookup(first_read_at: u32) -> Function {
    prepare_shader(build(|builder| {
        let array = builder.private_array(20);
        let read = || {
            report(
                builder,
                builder.emit_one(
                    Op::LoadPrivate(array, Bounds::Checked),
                    &[unknown(builder, 0).1],
                    Type::I32,
                ),
            )
        };
        builder.emit(Op::ClearPrivate(array), &[], &[]);
        for word in 0..20 {
            builder.emit(
                Op::StorePrivate(array, Bounds::Checked),
                &[builder.u32(word).1, builder.u32(word * word).1],
                &[],
            );
            if word >= first_read_at {
                read();
            }
        }
    }))
}

#[test]
fn an_array_of_constants_becomes_a_table_unless_it_is_read_half_filled() {
    let function = lookup(19);
    assert!(function.private_arrays.is_empty(), "{function}");
    assert_eq!(function.tables[0][..4], [0, 1, 4, 9]);
    assert!(lookup(18).tables.is_empty());
}
