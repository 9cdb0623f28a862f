//! The image instructions that also say whether their texels are resident.
//!
//! Each becomes its ordinary twin, and a second access that asks only for the residency code.

use cranepipe_ir::{Int, Values};
use rspirv::spirv::Op;

use crate::conversion::resize;
use crate::error::{Outcome, Problem};
use crate::instruction::take;
use crate::operands::Class;
use crate::translator::{Operation, Translator};

fn ordinary_twin(op: Op) -> Option<Op> {
    Some(match op {
        Op::ImageSparseSampleImplicitLod => Op::ImageSampleImplicitLod,
        Op::ImageSparseSampleExplicitLod => Op::ImageSampleExplicitLod,
        Op::ImageSparseSampleDrefImplicitLod => Op::ImageSampleDrefImplicitLod,
        Op::ImageSparseSampleDrefExplicitLod => Op::ImageSampleDrefExplicitLod,
        Op::ImageSparseFetch => Op::ImageFetch,
        Op::ImageSparseGather => Op::ImageGather,
        Op::ImageSparseDrefGather => Op::ImageDrefGather,
        Op::ImageSparseRead => Op::ImageRead,
        _ => return None,
    })
}

impl Translator<'_> {
    pub(super) fn sparse_operation(&mut self, operation: Operation<'_>) -> Outcome<Option<Values>> {
        let builder = self.builder;
        if operation.op == Op::ImageSparseTexelsResident {
            let [code] = take(operation.args)?;
            return Ok(Some(Values::from_slice(&[self.word(code)?.eq(0).1])));
        }
        let Some(op) = ordinary_twin(operation.op) else { return Ok(None) };
        let [code, texel] = self.types.members(operation.ty) else {
            return Err(Problem::ResultType);
        };
        let code = Operation { ty: code.ty, ..operation };
        let texel = Operation { op, ty: texel.ty, ..operation };
        let code_type = self.result_component(code, Class::Integer)?;
        let codes = self.read_texels(op, operation.args, true)?.unwrap_or_default();
        let code = codes.iter().fold(builder.u32(0), |all, &code| all | Int(builder, code));
        // A narrow type could lose the bits that are set.
        let code = code.min(1);
        let mut results = Values::from_slice(&[resize(builder, code.1, code_type, false)]);
        results.extend(self.image_operation(texel)?.unwrap_or_default());
        Ok(Some(results))
    }
}
