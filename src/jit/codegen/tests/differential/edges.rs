//! The values at which operations tend to go wrong.

use cranepipe_ir::{Alu, Type, evaluate};

pub fn values(ty: Type) -> Vec<u64> {
    let mut values: Vec<u64> = match ty {
        Type::Bool => vec![0, 1],
        _ if ty.is_float() => floats(ty),
        _ => integers(ty),
    };
    for bits in &mut values {
        *bits &= ty.mask();
    }
    values.sort_unstable();
    values.dedup();
    values
}

fn integers(ty: Type) -> Vec<u64> {
    let top = ty.sign_bit();
    let small = [0, 1, 2, 3, 7, 10, 16, 31, 32, 33, 64, 255, 641, 2049, 65519, 65520];
    let negative = [1u64, 2, 7, 16].map(u64::wrapping_neg);
    // Just past halfway between two singles, by a bit that a double cannot hold.
    let past_halfway = [(1 << 24) + 1, (1 << 60) + (1 << 36) + 1, (1 << 63) + (1 << 39) + 1];
    let wide = [top - 1, top, top + 1, 0xffff_ffff, 1 << 32, 0x9e37_79b9_7f4a_7c15, 0x8000_8000];
    [&small[..], &negative, &past_halfway, &wide].concat()
}

fn floats(ty: Type) -> Vec<u64> {
    let power = |exponent| 2f64.powi(exponent);
    let signed =
        [0.0, 0.5, 1.0, 1.5, 2.5, 0.1, 200.7, 65520.0, power(31), power(63), f64::INFINITY];
    let positive = [
        3.0,
        32767.5,
        power(31) - 128.0,
        power(31) + 256.5,
        power(32),
        power(40) + 0.5,
        power(63) + power(50),
        power(64),
        // Just past halfway between two halves, by a bit that a single cannot hold.
        1.0 + power(-11) + power(-40),
        f64::NAN,
    ];
    let convert = |number: f64| evaluate(Alu::FConvert, Type::F64, ty, [number.to_bits(), 0, 0]);
    let numbers = signed.into_iter().flat_map(|number| [number, -number]).chain(positive);
    let smallest = 1;
    let largest = convert(f64::INFINITY) - 1;
    let above_one = convert(1.0) + 1;
    numbers.map(convert).chain([smallest, largest, above_one]).collect()
}

/// The constants that an operation's second operand is limited to, if it is.
pub fn required_constants(op: Alu) -> Option<&'static [u64]> {
    match op {
        Alu::Shl16x2 | Alu::UShr16x2 => Some(&[0, 1, 7, 8, 15]),
        Alu::ShuffleBytes => {
            Some(&[0x0302_0100, 0x0001_0203, 0x8002_8000, 0x0303_0303, 0x8080_8001])
        }
        _ => None,
    }
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub op: Alu,
    pub operands: Vec<Type>,
    pub result: Type,
}

/// Every operation at every type.
pub fn signatures() -> Vec<Signature> {
    let mut signatures = Vec::new();
    for &op in Alu::ALL {
        for (first, result) in
            Type::ALL.into_iter().flat_map(|first| Type::ALL.map(|result| (first, result)))
        {
            let shapes = [[first; 3], [first, Type::I32, first], [first, result, result]];
            let mut shapes = shapes.iter().map(|shape| shape[..op.arity()].to_vec());
            let operands = shapes.find(|shape| cranepipe_ir::alu_is_well_typed(op, shape, result));
            signatures.extend(operands.map(|operands| Signature { op, operands, result }));
        }
    }
    signatures
}
