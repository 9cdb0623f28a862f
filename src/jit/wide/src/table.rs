//! The vector operations that are one instruction of one or two sources at either width.

use iced_x86::Code;

/// How much of a register an operand is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Span {
    Whole,
    Half,
    Low128,
}

/// The element that AVX-512 can read from memory and repeat across an operand, if any.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Broadcast {
    None,
    Word,
    Long,
}

impl Broadcast {
    pub fn of_float(is_double: bool) -> Self {
        if is_double { Self::Long } else { Self::Word }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Row {
    /// For AVX2 and for AVX-512.
    pub codes: [Code; 2],
    pub is_commutative: bool,
    pub has_immediate: bool,
    pub broadcast: Broadcast,
    /// Whether a write mask has one bit for each 32-bit lane.
    pub is_maskable: bool,
    /// Whether the last source may be in memory, for AVX2 and for AVX-512.
    pub reads_memory: [bool; 2],
    pub result: Span,
    pub last_source: Span,
}

const PLAIN: Row = Row {
    codes: [Code::INVALID; 2],
    is_commutative: false,
    has_immediate: false,
    broadcast: Broadcast::None,
    is_maskable: false,
    reads_memory: [true; 2],
    result: Span::Whole,
    last_source: Span::Whole,
};
const WORDS: Row = Row { broadcast: Broadcast::Word, is_maskable: true, ..PLAIN };
const LONGS: Row = Row { broadcast: Broadcast::Long, ..PLAIN };

impl Row {
    const fn commutative(self) -> Self {
        Self { is_commutative: true, ..self }
    }

    const fn immediate(self) -> Self {
        Self { has_immediate: true, ..self }
    }

    const fn shift(self) -> Self {
        Self { reads_memory: [false, true], ..self.immediate() }
    }

    const fn register_only(self) -> Self {
        Self { reads_memory: [false; 2], ..self }
    }

    const fn giving(self, result: Span) -> Self {
        Self { result, ..self }
    }

    const fn taking(self, last_source: Span) -> Self {
        Self { last_source, ..self }
    }
}

macro_rules! operations {
    ($($name:ident: $avx2:ident, $avx512:ident, $row:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Simple { $($name,)* }

        static ROWS: &[Row] = &[$(Row { codes: [Code::$avx2, Code::$avx512], ..$row },)*];
    };
}

impl Simple {
    pub fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }
}

/// Whether the two sources of an AVX2 instruction may change places.
pub(crate) fn is_commutative(code: Code) -> bool {
    ROWS.iter().any(|row| row.is_commutative && row.codes[0] == code)
}

use Span::{Half, Low128};

operations! {
    And: VEX_Vpand_ymm_ymm_ymmm256, EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32, WORDS.commutative();
    Or: VEX_Vpor_ymm_ymm_ymmm256, EVEX_Vpord_zmm_k1z_zmm_zmmm512b32, WORDS.commutative();
    Xor: VEX_Vpxor_ymm_ymm_ymmm256, EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32, WORDS.commutative();
    AndNot: VEX_Vpandn_ymm_ymm_ymmm256, EVEX_Vpandnd_zmm_k1z_zmm_zmmm512b32, WORDS;
    Add32: VEX_Vpaddd_ymm_ymm_ymmm256, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32, WORDS.commutative();
    Subtract32: VEX_Vpsubd_ymm_ymm_ymmm256, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32, WORDS;
    Multiply32: VEX_Vpmulld_ymm_ymm_ymmm256, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32, WORDS.commutative();
    MinSigned32: VEX_Vpminsd_ymm_ymm_ymmm256, EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32, WORDS.commutative();
    MaxSigned32: VEX_Vpmaxsd_ymm_ymm_ymmm256, EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32, WORDS.commutative();
    MinUnsigned32: VEX_Vpminud_ymm_ymm_ymmm256, EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32, WORDS.commutative();
    MaxUnsigned32: VEX_Vpmaxud_ymm_ymm_ymmm256, EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32, WORDS.commutative();
    ShiftLeftEach: VEX_Vpsllvd_ymm_ymm_ymmm256, EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32, WORDS;
    ShiftRightEach: VEX_Vpsrlvd_ymm_ymm_ymmm256, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32, WORDS;
    ShiftSignedEach: VEX_Vpsravd_ymm_ymm_ymmm256, EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32, WORDS;
    Add16: VEX_Vpaddw_ymm_ymm_ymmm256, EVEX_Vpaddw_zmm_k1z_zmm_zmmm512, PLAIN.commutative();
    Subtract16: VEX_Vpsubw_ymm_ymm_ymmm256, EVEX_Vpsubw_zmm_k1z_zmm_zmmm512, PLAIN;
    Multiply16: VEX_Vpmullw_ymm_ymm_ymmm256, EVEX_Vpmullw_zmm_k1z_zmm_zmmm512, PLAIN.commutative();
    MinSigned16: VEX_Vpminsw_ymm_ymm_ymmm256, EVEX_Vpminsw_zmm_k1z_zmm_zmmm512, PLAIN.commutative();
    MaxSigned16: VEX_Vpmaxsw_ymm_ymm_ymmm256, EVEX_Vpmaxsw_zmm_k1z_zmm_zmmm512, PLAIN.commutative();
    MinUnsigned16: VEX_Vpminuw_ymm_ymm_ymmm256, EVEX_Vpminuw_zmm_k1z_zmm_zmmm512, PLAIN.commutative();
    MaxUnsigned16: VEX_Vpmaxuw_ymm_ymm_ymmm256, EVEX_Vpmaxuw_zmm_k1z_zmm_zmmm512, PLAIN.commutative();
    AddSaturating16: VEX_Vpaddusw_ymm_ymm_ymmm256, EVEX_Vpaddusw_zmm_k1z_zmm_zmmm512, PLAIN.commutative();
    SubtractSaturating16: VEX_Vpsubusw_ymm_ymm_ymmm256, EVEX_Vpsubusw_zmm_k1z_zmm_zmmm512, PLAIN;
    MultiplyHigh16: VEX_Vpmulhuw_ymm_ymm_ymmm256, EVEX_Vpmulhuw_zmm_k1z_zmm_zmmm512, PLAIN.commutative();
    MultiplyRound16: VEX_Vpmulhrsw_ymm_ymm_ymmm256, EVEX_Vpmulhrsw_zmm_k1z_zmm_zmmm512, PLAIN.commutative();
    Dot16: VEX_Vpmaddwd_ymm_ymm_ymmm256, EVEX_Vpmaddwd_zmm_k1z_zmm_zmmm512, PLAIN.commutative();
    Add8: VEX_Vpaddb_ymm_ymm_ymmm256, EVEX_Vpaddb_zmm_k1z_zmm_zmmm512, PLAIN.commutative();
    Subtract8: VEX_Vpsubb_ymm_ymm_ymmm256, EVEX_Vpsubb_zmm_k1z_zmm_zmmm512, PLAIN;
    AddSaturating8: VEX_Vpaddusb_ymm_ymm_ymmm256, EVEX_Vpaddusb_zmm_k1z_zmm_zmmm512, PLAIN.commutative();
    SubtractSaturating8: VEX_Vpsubusb_ymm_ymm_ymmm256, EVEX_Vpsubusb_zmm_k1z_zmm_zmmm512, PLAIN;
    MinUnsigned8: VEX_Vpminub_ymm_ymm_ymmm256, EVEX_Vpminub_zmm_k1z_zmm_zmmm512, PLAIN.commutative();
    MaxUnsigned8: VEX_Vpmaxub_ymm_ymm_ymmm256, EVEX_Vpmaxub_zmm_k1z_zmm_zmmm512, PLAIN.commutative();
    Dot8: VEX_Vpmaddubsw_ymm_ymm_ymmm256, EVEX_Vpmaddubsw_zmm_k1z_zmm_zmmm512, PLAIN;
    ShuffleBytes: VEX_Vpshufb_ymm_ymm_ymmm256, EVEX_Vpshufb_zmm_k1z_zmm_zmmm512, PLAIN;
    Add64: VEX_Vpaddq_ymm_ymm_ymmm256, EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64, LONGS.commutative();
    Subtract64: VEX_Vpsubq_ymm_ymm_ymmm256, EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64, LONGS;
    MultiplyEvenUnsigned: VEX_Vpmuludq_ymm_ymm_ymmm256, EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64, LONGS.commutative();
    MultiplyEvenSigned: VEX_Vpmuldq_ymm_ymm_ymmm256, EVEX_Vpmuldq_zmm_k1z_zmm_zmmm512b64, LONGS.commutative();
    Equal32: VEX_Vpcmpeqd_ymm_ymm_ymmm256, INVALID, PLAIN.commutative();
    Greater32: VEX_Vpcmpgtd_ymm_ymm_ymmm256, INVALID, PLAIN;
    Absolute32: VEX_Vpabsd_ymm_ymmm256, EVEX_Vpabsd_zmm_k1z_zmmm512b32, WORDS;
    LeadingZeros: INVALID, EVEX_Vplzcntd_zmm_k1z_zmmm512b32, WORDS;
    RotateLeft32: INVALID, EVEX_Vprold_zmm_k1z_zmmm512b32_imm8, WORDS.shift();
    ShiftLeft32: VEX_Vpslld_ymm_ymm_imm8, EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8, WORDS.shift();
    ShiftLeft16: VEX_Vpsllw_ymm_ymm_imm8, EVEX_Vpsllw_zmm_k1z_zmmm512_imm8, PLAIN.shift();
    ShiftLeftAll16: VEX_Vpsllw_ymm_ymm_xmmm128, EVEX_Vpsllw_zmm_k1z_zmm_xmmm128, PLAIN.taking(Low128);
    ShiftRight32: VEX_Vpsrld_ymm_ymm_imm8, EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8, WORDS.shift();
    ShiftRight16: VEX_Vpsrlw_ymm_ymm_imm8, EVEX_Vpsrlw_zmm_k1z_zmmm512_imm8, PLAIN.shift();
    ShiftRightAll16: VEX_Vpsrlw_ymm_ymm_xmmm128, EVEX_Vpsrlw_zmm_k1z_zmm_xmmm128, PLAIN.taking(Low128);
    ShiftSigned32: VEX_Vpsrad_ymm_ymm_imm8, EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8, WORDS.shift();
    ShiftSigned16: VEX_Vpsraw_ymm_ymm_imm8, EVEX_Vpsraw_zmm_k1z_zmmm512_imm8, PLAIN.shift();
    ShiftSignedAll16: VEX_Vpsraw_ymm_ymm_xmmm128, EVEX_Vpsraw_zmm_k1z_zmm_xmmm128, PLAIN.taking(Low128);

    AddFloat: VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er, WORDS.commutative();
    SubtractFloat: VEX_Vsubps_ymm_ymm_ymmm256, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er, WORDS;
    MultiplyFloat: VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er, WORDS.commutative();
    DivideFloat: VEX_Vdivps_ymm_ymm_ymmm256, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er, WORDS;
    MinFloat: VEX_Vminps_ymm_ymm_ymmm256, EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae, WORDS;
    MaxFloat: VEX_Vmaxps_ymm_ymm_ymmm256, EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae, WORDS;
    SqrtFloat: VEX_Vsqrtps_ymm_ymmm256, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er, WORDS;
    RoundFloat: VEX_Vroundps_ymm_ymmm256_imm8, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae, WORDS.immediate();
    AddDouble: VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er, LONGS.commutative();
    SubtractDouble: VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er, LONGS;
    MultiplyDouble: VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er, LONGS.commutative();
    DivideDouble: VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er, LONGS;
    MinDouble: VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae, LONGS;
    MaxDouble: VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae, LONGS;
    SqrtDouble: VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er, LONGS;
    RoundDouble: VEX_Vroundpd_ymm_ymmm256_imm8, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae, LONGS.immediate();

    WordToFloat: VEX_Vcvtdq2ps_ymm_ymmm256, EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er, WORDS;
    TruncateFloat: VEX_Vcvttps2dq_ymm_ymmm256, EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae, WORDS;
    NearestWord: VEX_Vcvtps2dq_ymm_ymmm256, EVEX_Vcvtps2dq_zmm_k1z_zmmm512b32_er, WORDS;
    FloatsToDoubles: VEX_Vcvtps2pd_ymm_xmmm128, EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae, PLAIN.taking(Half);
    WordsToDoubles: VEX_Vcvtdq2pd_ymm_xmmm128, EVEX_Vcvtdq2pd_zmm_k1z_ymmm256b32_er, PLAIN.taking(Half);
    DoublesToFloats: VEX_Vcvtpd2ps_xmm_ymmm256, EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er, LONGS.giving(Half);
    TruncateDoubles: VEX_Vcvttpd2dq_xmm_ymmm256, EVEX_Vcvttpd2dq_ymm_k1z_zmmm512b64_sae, LONGS.giving(Half);
    HalvesToFloats: VEX_Vcvtph2ps_ymm_xmmm128, EVEX_Vcvtph2ps_zmm_k1z_ymmm256_sae, PLAIN.taking(Half);
    FloatsToHalves: VEX_Vcvtps2ph_xmmm128_ymm_imm8, EVEX_Vcvtps2ph_ymmm256_k1z_zmm_imm8_sae, PLAIN.giving(Half).immediate().register_only();
    WidenHalves: VEX_Vpmovzxwd_ymm_xmmm128, EVEX_Vpmovzxwd_zmm_k1z_ymmm256, PLAIN.taking(Half);
    NarrowToHalves: INVALID, EVEX_Vpmovdw_ymmm256_k1z_zmm, PLAIN.giving(Half).register_only();

    ExtractHalf: VEX_Vextracti128_xmmm128_ymm_imm8, EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8, PLAIN.giving(Half).immediate().register_only();
    Extract128: VEX_Vextracti128_xmmm128_ymm_imm8, EVEX_Vextracti32x4_xmmm128_k1z_zmm_imm8, PLAIN.giving(Low128).immediate().register_only();
    InsertHalf: VEX_Vinserti128_ymm_ymm_xmmm128_imm8, EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8, PLAIN.taking(Half).immediate();
    BroadcastFirst: VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32, Row { broadcast: Broadcast::None, ..WORDS }.taking(Low128);
    ShuffleWords: VEX_Vpshufd_ymm_ymmm256_imm8, EVEX_Vpshufd_zmm_k1z_zmmm512b32_imm8, WORDS.immediate();
    ShuffleWordsEach: VEX_Vpermilps_ymm_ymm_ymmm256, EVEX_Vpermilps_zmm_k1z_zmm_zmmm512b32, WORDS;
    ShuffleTwo: VEX_Vshufps_ymm_ymm_ymmm256_imm8, EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8, WORDS.immediate();
    ShuffleBlocks: VEX_Vperm2i128_ymm_ymm_ymmm256_imm8, EVEX_Vshufi32x4_zmm_k1z_zmm_zmmm512b32_imm8, WORDS.immediate();
    ShuffleLongs: VEX_Vpermq_ymm_ymmm256_imm8, INVALID, PLAIN.immediate();
    Blend: VEX_Vpblendd_ymm_ymm_ymmm256_imm8, INVALID, PLAIN.immediate();
    InterleaveLow: VEX_Vpunpckldq_ymm_ymm_ymmm256, EVEX_Vpunpckldq_zmm_k1z_zmm_zmmm512b32, WORDS;
    InterleaveHigh: VEX_Vpunpckhdq_ymm_ymm_ymmm256, EVEX_Vpunpckhdq_zmm_k1z_zmm_zmmm512b32, WORDS;
    Permute: VEX_Vpermd_ymm_ymm_ymmm256, EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32, WORDS;
}
