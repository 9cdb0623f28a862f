//! `debugPrintfEXT`: generated code hands over one invocation's arguments, and they are formatted here.

use std::cell::RefCell;

use cranepipe_ir::Type;
use sprintf::{Printf, vsprintf};

use crate::report::{observer_at, queue_print};
use crate::site::{Purpose, Site, SiteName};

/// An argument's bits; a float has been widened to a double.
#[derive(Clone, Copy)]
struct Argument {
    bits: u64,
    width: u32,
    is_float: bool,
}

thread_local! {
    static ARGUMENTS: RefCell<Vec<Argument>> = const { RefCell::new(Vec::new()) };
}

/// What [`push`] takes for a value of this type.
pub(crate) fn type_code(ty: Type) -> u64 {
    if ty.is_float() { 0 } else { ty.bits().max(8).into() }
}

cranepipe_abi::shader_abi! {
    pub(crate) fn push(bits: u64, type_code: u64) -> u64 {
        let is_float = type_code == 0;
        let argument = Argument { bits, width: if is_float { 64 } else { type_code as u32 }, is_float };
        ARGUMENTS.with_borrow_mut(|arguments| arguments.push(argument));
        0
    }
}

cranepipe_abi::shader_abi! {
    /// # Safety
    /// `observer` is as [`crate::Observer`] says.
    pub(crate) unsafe fn finish(site: u64, observer: u64) -> u64 {
        let arguments = ARGUMENTS.take();
        if let Some(Site { purpose: Purpose::Print(template), .. }) =
            Site::find(SiteName::from_bits(site)).as_deref()
        {
            // SAFETY: the caller's promise.
            queue_print(unsafe { observer_at(observer) }, format(template, &arguments));
        }
        0
    }
}

/// C's conversions, with `v2` to `v4` before the type for a vector. One that is malformed or has no
/// argument is printed as it stands.
fn format(template: &str, mut arguments: &[Argument]) -> String {
    let mut text = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('%') {
        text.push_str(before);
        let end =
            after.find(|letter: char| !"0123456789.-+ #vl".contains(letter)).unwrap_or(after.len());
        let modifiers = &after[..end];
        let mut tail = after[end..].chars();
        let conversion = tail.next().unwrap_or('%');
        rest = tail.as_str();
        if conversion == 'u' {
            // The extension's own spelling of a 64-bit `%lu`.
            rest = rest
                .strip_prefix('l')
                .filter(|_| arguments.first().is_some_and(|it| it.width == 64))
                .unwrap_or(rest);
        }
        let modifiers = modifiers.replace('l', "");
        let (flags, count) = modifiers.split_once('v').unwrap_or((&modifiers, "1"));
        let components = count.parse().ok().and_then(|count: usize| arguments.get(..count));
        let convert = |&argument: &Argument| convert(flags, conversion, argument);
        match components.and_then(|all| all.iter().map(convert).collect::<Option<Vec<_>>>()) {
            _ if conversion == '%' => text.push('%'),
            Some(converted) => {
                arguments = &arguments[converted.len()..];
                text.push_str(&converted.join(", "));
            }
            None => text.extend(["%", &after[..after.len() - rest.len()]]),
        }
    }
    text + rest
}

fn convert(
    flags: &str,
    conversion: char,
    Argument { bits, width, is_float }: Argument,
) -> Option<String> {
    /// A longer field is more likely a mistake than a wish for gigabytes of spaces.
    const MOST_DIGITS: usize = 3;
    if flags.split(|letter: char| !letter.is_ascii_digit()).any(|number| number.len() > MOST_DIGITS)
    {
        return None;
    }
    let unused_bits = u64::BITS - width;
    let signed = (bits << unused_bits).cast_signed() >> unused_bits;
    let float = if is_float { f64::from_bits(bits) } else { signed as f64 };
    let (conversion, value): (char, &dyn Printf) = match conversion {
        'd' | 'i' => ('d', &signed),
        'u' | 'o' | 'x' | 'X' => (conversion, &bits),
        'p' => ('x', &bits),
        'a' | 'A' => ('g', &float),
        'e' | 'E' | 'f' | 'F' | 'g' | 'G' => (conversion, &float),
        _ => return None,
    };
    vsprintf(&format!("%{flags}{conversion}"), &[value]).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn word(value: i32) -> Argument {
        Argument { bits: value.cast_unsigned().into(), width: 32, is_float: false }
    }

    fn float(value: f64) -> Argument {
        Argument { bits: value.to_bits(), width: 64, is_float: true }
    }

    #[test]
    fn conversions_follow_c_and_vectors_are_lists() {
        let arguments = [word(-1), word(-1), word(255), float(0.5), float(1.25)];
        assert_eq!(
            format("%d %u %04x (%1.2v2f) 5%%", &arguments),
            "-1 4294967295 00ff (0.50, 1.25) 5%"
        );
    }

    #[test]
    fn a_conversion_without_an_argument_stays_as_text() {
        assert_eq!(format("%d and %v3f and %q", &[word(7)]), "7 and %v3f and %q");
    }
}
