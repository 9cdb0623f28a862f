//! Lets assembly use names that Debian's `spirv-as` is too old to know, by spelling them as raw words.

const HEADER_WORDS: usize = 5;
const NOP: u32 = 1 << 16;

/// Each instruction's name and opcode.
const INSTRUCTIONS: [(&str, u32); 15] = [
    ("OpExtInstWithForwardRefsKHR", 4433),
    ("OpTypeCooperativeMatrixKHR", 4456),
    ("OpCooperativeMatrixLoadKHR", 4457),
    ("OpCooperativeMatrixStoreKHR", 4458),
    ("OpCooperativeMatrixMulAddKHR", 4459),
    ("OpCooperativeMatrixLengthKHR", 4460),
    ("OpConstantCompositeReplicateEXT", 4461),
    ("OpSpecConstantCompositeReplicateEXT", 4462),
    ("OpCompositeConstructReplicateEXT", 4463),
    ("OpGroupNonUniformQuadAllKHR", 5110),
    ("OpGroupNonUniformQuadAnyKHR", 5111),
    ("OpCooperativeMatrixConvertNV", 5293),
    ("OpCooperativeMatrixReduceNV", 5366),
    ("OpCooperativeMatrixPerElementOpNV", 5369),
    ("OpCooperativeMatrixTransposeNV", 5390),
];

const ENUMERANTS: [(&str, u32); 5] = [
    ("AllowContract", 0x10000),
    ("CooperativeMatrixKHR", 6022),
    ("ReplicatedCompositesEXT", 6024),
    ("FPFastMathDefault", 6028),
    ("FloatControls2", 6029),
];

fn number_of(table: &[(&str, u32)], name: &str) -> Option<u32> {
    table.iter().find(|row| row.0 == name).map(|row| row.1)
}

/// An instruction that has a newer name must be on one line, and its other operands from there on must be
/// ids or numbers of one word.
pub fn with_raw_words(text: &str) -> String {
    text.lines().map(|line| raw_line(line).unwrap_or_else(|| line.into()) + "\n").collect()
}

/// Removes the `OpNop` that [`with_raw_words`] put before each newer instruction.
pub fn without_separators(module: &[u32]) -> Vec<u32> {
    let is_newer = |word: &u32| INSTRUCTIONS.iter().any(|row| row.1 == word & 0xffff);
    let (header, mut rest) = module.split_at(HEADER_WORDS);
    let mut kept = header.to_vec();
    while let Some(&first) = rest.first() {
        let word_count = (first >> 16) as usize;
        let (instruction, after) = rest.split_at(word_count.clamp(1, rest.len()));
        if first != NOP || !after.first().is_some_and(is_newer) {
            kept.extend(instruction);
        }
        rest = after;
    }
    kept
}

/// `None` if the line needs no change.
fn raw_line(line: &str) -> Option<String> {
    let mut tokens: Vec<&str> =
        line.split_whitespace().take_while(|token| !token.starts_with(';')).collect();
    let name_position = if tokens.get(1) == Some(&"=") { 2 } else { 0 };
    let name = *tokens.get(name_position)?;
    let Some(opcode) = number_of(&INSTRUCTIONS, name) else {
        let position = tokens.iter().position(|token| number_of(&ENUMERANTS, token).is_some())?;
        let raw = format!("!{}", number_of(&ENUMERANTS, tokens[position])?);
        tokens[position] = &raw;
        return Some(tokens.join(" "));
    };
    let mut operands = tokens.split_off(name_position + 1);
    if name_position > 0 {
        // The result follows its type, if it has one.
        let result_position = usize::from(!name.starts_with("OpType"));
        operands.insert(result_position.min(operands.len()), tokens[0]);
    }
    let word_count = 1 + operands.len() as u32;
    // Raw words would count as operands of the instruction before them, unless that can have none.
    Some(format!("OpNop !{} {}", word_count << 16 | opcode, operands.join(" ")))
}
