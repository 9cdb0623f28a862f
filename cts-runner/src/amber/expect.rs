//! Checks `EXPECT` commands against the buffers' contents.

use anyhow::{Context, Result, ensure};

use super::layout::{Field, Kind, Number};
use super::memory::Memory;
use super::pictures::{self, Color};
use super::script::{Comparator, Expectation, Likeness, Tolerance};
use crate::picture::Picture;

/// Amber's defaults. The first is so small that it matters only for doubles.
const VALUE_TOLERANCE: Tolerance = Tolerance::Percent(1e-6);
const COLOR_TOLERANCE: Tolerance = Tolerance::Absolute(0.002);

pub struct Mismatch {
    pub message: String,
    pub pictures: Vec<Picture>,
}

/// Fails if the expectation cannot be applied to the buffer at all.
pub fn check(
    memory: &[Memory],
    buffer: usize,
    expectation: &Expectation,
) -> Result<Option<Mismatch>> {
    let actual = readable(&memory[buffer])?;
    match expectation {
        Expectation::Values { offset, comparator, tolerances, values } => {
            check_values(actual, *offset, *comparator, tolerances, values)
        }
        Expectation::Pixels { position, size, color, tolerances } => {
            check_pixels(actual, *position, *size, color, tolerances)
        }
        Expectation::Buffer(other, likeness) => {
            check_buffers(actual, readable(&memory[*other])?, *likeness)
        }
    }
}

fn readable<'m, 'a>(memory: &'m Memory<'a>) -> Result<&'m Memory<'a>> {
    let name = memory.name();
    ensure!(memory.declared.samples == 1, "`{name}` is multisampled: check its resolve target");
    ensure!(!memory.bytes.is_empty(), "`{name}` is empty");
    Ok(memory)
}

impl Tolerance {
    /// One tolerance is for every component; of several, each is for one.
    fn pick(tolerances: &[Self], component: usize) -> Option<Self> {
        match tolerances {
            [only] => Some(*only),
            _ => tolerances.get(component).copied(),
        }
    }

    /// A percentage is of `base`.
    fn allows(self, difference: f64, base: f64) -> bool {
        let limit = match self {
            Self::Absolute(limit) => limit,
            Self::Percent(percent) => percent / 100.0 * base.abs(),
        };
        difference.is_finite() && difference.abs() <= limit
    }
}

fn difference(actual: Number, expected: Number) -> f64 {
    match (actual, expected) {
        (Number::Integer(actual), Number::Integer(expected)) => (actual - expected) as f64,
        _ => match (actual.as_float(), expected.as_float()) {
            (one, other) if one == other || one.is_nan() && other.is_nan() => 0.0,
            (one, other) => one - other,
        },
    }
}

fn holds(
    actual: Number,
    comparator: Comparator,
    expected: Number,
    tolerance: Option<Tolerance>,
) -> bool {
    let default = matches!(actual, Number::Float(_)).then_some(VALUE_TOLERANCE);
    let difference = difference(actual, expected);
    let is_near = |tolerance: Tolerance| tolerance.allows(difference, expected.as_float());
    let is_equal = difference == 0.0 || tolerance.or(default).is_some_and(is_near);
    let is_ordered = !actual.as_float().is_nan();
    match comparator {
        Comparator::Equal => is_equal,
        Comparator::NotEqual => !is_equal,
        Comparator::Less => difference < 0.0,
        Comparator::LessOrEqual => is_ordered && difference <= 0.0,
        Comparator::Greater => difference > 0.0,
        Comparator::GreaterOrEqual => is_ordered && difference >= 0.0,
    }
}

fn check_values(
    memory: &Memory,
    offset: usize,
    comparator: Comparator,
    tolerances: &[Tolerance],
    values: &[Number],
) -> Result<Option<Mismatch>> {
    let name = memory.name();
    let layout = memory.layout();
    let per_element = layout.values.len();
    let bit_in_element = offset % layout.stride * 8;
    let first_component =
        (layout.values.iter()).position(|field| field.first_bit == bit_in_element).with_context(
            || format!("IDX counts bytes, and no value of `{name}` starts at byte {offset}"),
        )?;
    let first = offset / layout.stride * per_element + first_component;

    let mut first_wrong = None;
    let mut wrong = 0;
    for (index, &written) in (first..).zip(values) {
        let element = index / per_element;
        let component = index % per_element;
        let field = layout.values[component];
        let byte = element * layout.stride + field.first_bit / 8;
        let actual = field.read(memory.elements().nth(element).with_context(|| {
            format!("byte {byte} is past the end of `{name}`, which has {}", memory.bytes.len())
        })?);
        let tolerance = Tolerance::pick(tolerances, component);
        let expected = match (field.kind, field.bits, tolerance) {
            // Cutting the number to a half would move the whole range.
            (Kind::Float, 16, Some(_)) => Number::Float(written.as_float()),
            _ => field.decode(field.encode(written)?),
        };
        if !holds(actual, comparator, expected, tolerance) {
            wrong += 1;
            first_wrong.get_or_insert((index, byte, expected, tolerance, actual));
        }
    }
    Ok(first_wrong.map(|(index, byte, expected, tolerance, actual)| {
        let relation = match comparator {
            Comparator::Equal => "",
            Comparator::NotEqual => "anything but ",
            Comparator::Less => "less than ",
            Comparator::LessOrEqual => "at most ",
            Comparator::Greater => "more than ",
            Comparator::GreaterOrEqual => "at least ",
        };
        let margin = match tolerance {
            None => String::new(),
            Some(Tolerance::Absolute(limit)) => format!(" within {limit}"),
            Some(Tolerance::Percent(percent)) => format!(" within {percent}%"),
        };
        let message = format!(
            "`{name}` at index {index} (byte {byte}): expected {relation}{expected}{margin}, \
             actual {actual}; {wrong} of {} values are wrong",
            values.len()
        );
        Mismatch { message, pictures: Vec::new() }
    }))
}

fn check_pixels(
    memory: &Memory,
    [left, top]: [u32; 2],
    size: [u32; 2],
    color: &[u8],
    tolerances: &[Tolerance],
) -> Result<Option<Mismatch>> {
    let name = memory.name();
    let layout = memory.layout();
    let [width, height, _] = memory.extent.with_context(|| format!("`{name}` is not an image"))?;
    let right = left.saturating_add(size[0]);
    let bottom = top.saturating_add(size[1]);
    ensure!(
        right <= width && bottom <= height,
        "the rectangle ends at ({right}, {bottom}), outside `{name}`, which is {width}x{height}"
    );
    let channels: Vec<(usize, Field)> = ("RGBA".chars().take(color.len()).enumerate())
        .filter_map(|(index, letter)| Some((index, layout.channel(letter)?)))
        .collect();
    ensure!(!channels.is_empty(), "`{name}` has no colour; check its values with EXPECT IDX");

    let texel = |x: u32, y: u32| {
        let start = (y as usize * width as usize + x as usize) * layout.stride;
        &memory.bytes[start..start + layout.stride]
    };
    let is_wrong = |x: u32, y: u32| {
        channels.iter().any(|&(index, field)| {
            let actual = field.normalised(texel(x, y));
            let expected = f64::from(color[index]) / 255.0;
            let tolerance = Tolerance::pick(tolerances, index).unwrap_or(COLOR_TOLERANCE);
            // For a colour, Amber takes the percentage of the actual value.
            !tolerance.allows(actual - expected, actual)
        })
    };
    let pixels = (top..bottom).flat_map(|y| (left..right).map(move |x| (x, y)));
    let mut wrong = pixels.filter(|&(x, y)| is_wrong(x, y));
    let Some((x, y)) = wrong.next() else {
        return Ok(None);
    };
    // Each channel on the scale of 0 to 255, to two decimal places.
    let list = |value: &dyn Fn(usize, Field) -> f64| {
        let values = channels.iter().map(|&(index, field)| value(index, field));
        values
            .map(|value| ((value * 100.0).round() / 100.0).to_string())
            .collect::<Vec<_>>()
            .join(", ")
    };
    let message = format!(
        "`{name}` at pixel ({x}, {y}): expected ({}), actual ({}); {} of {} pixels are wrong",
        list(&|index, _| color[index].into()),
        list(&|_, field| 255.0 * field.normalised(texel(x, y))),
        1 + wrong.count(),
        u64::from(size[0]) * u64::from(size[1]),
    );
    let wanted: Color = std::array::from_fn(|index| color.get(index).copied().unwrap_or(u8::MAX));
    let pictures = pictures::comparison([width, height], |x, y| {
        let is_checked = (left..right).contains(&x) && (top..bottom).contains(&y);
        pictures::Pixel {
            expected: if is_checked { wanted } else { pictures::UNCHECKED },
            actual: pictures::color(layout, texel(x, y)),
            is_wrong: is_checked && is_wrong(x, y),
        }
    })?;
    Ok(Some(Mismatch { message, pictures }))
}

fn check_buffers(
    actual: &Memory,
    expected: &Memory,
    likeness: Likeness,
) -> Result<Option<Mismatch>> {
    let name = actual.name();
    let other = expected.name();
    let layout = actual.layout();
    ensure!(layout == expected.layout(), "`{name}` and `{other}` differ in type");
    ensure!(
        actual.bytes.len() == expected.bytes.len()
            && actual.extent.zip(expected.extent).is_none_or(|(one, other)| one == other),
        "`{name}` and `{other}` differ in size"
    );
    let elements = || actual.elements().zip(expected.elements());
    let channels = || layout.channels.iter().filter(|field| field.channel != 'X');
    let values = || elements().flat_map(|pair| channels().map(move |&field| (field, pair)));
    let mut unequal = values()
        .enumerate()
        .filter(|(_, (field, (one, other)))| field.load(one) != field.load(other));

    let measure = match likeness {
        Likeness::Equal => None,
        Likeness::RootMeanSquare(limit) => {
            let squares = values().map(|(field, (one, other))| {
                difference(field.read(one), field.read(other)).powi(2)
            });
            let mean = squares.sum::<f64>() / values().count() as f64;
            Some(("root mean square error", mean.sqrt(), limit))
        }
        Likeness::EarthMoversDistance(limit) => {
            let is_byte = |field: &Field| {
                field.bits == 8 && !matches!(field.kind, Kind::Signed | Kind::Snorm)
            };
            ensure!(channels().all(is_byte), "histograms need unsigned 8-bit channels");
            let distances = channels().map(|&field| earth_movers_distance(field, actual, expected));
            Some(("earth mover's distance", distances.fold(0.0, f64::max), limit))
        }
    };
    if measure.is_some_and(|(_, value, limit)| value <= limit) {
        return Ok(None);
    }
    let Some((index, (field, (one, wanted)))) = unequal.next() else {
        return Ok(None);
    };

    let extent = actual.extent.or(expected.extent);
    let element = index / channels().count();
    let place = match extent {
        Some([width, ..]) => {
            let x = element % width as usize;
            let y = element / width as usize;
            format!("pixel ({x}, {y}), channel {}", field.channel)
        }
        None => format!("byte {}", element * layout.stride + field.first_bit / 8),
    };
    let mut message = format!(
        "`{name}` differs from `{other}` at index {index} ({place}): expected {}, actual {}; \
         {} of {} values differ",
        field.read(wanted),
        field.read(one),
        1 + unequal.count(),
        values().count(),
    );
    if let Some((measure, value, limit)) = measure {
        message += &format!(", and the {measure} is {value:.6}, above {limit}");
    }
    let draw = |[width, height, depth]: [u32; 3]| {
        pictures::comparison([width, height * depth], |x, y| {
            let start = (y as usize * width as usize + x as usize) * layout.stride;
            let [one, wanted] = [actual, expected].map(|memory| &memory.bytes[start..]);
            pictures::Pixel {
                expected: pictures::color(layout, wanted),
                actual: pictures::color(layout, one),
                is_wrong: channels().any(|field| field.load(one) != field.load(wanted)),
            }
        })
    };
    let pictures = extent.map(draw).transpose()?.unwrap_or_default();
    Ok(Some(Mismatch { message, pictures }))
}

/// The area between the two cumulative histograms of one channel, from 0 to 1.
fn earth_movers_distance(field: Field, one: &Memory, other: &Memory) -> f64 {
    let mut surplus = [0_i64; 256];
    for (left, right) in one.elements().zip(other.elements()) {
        surplus[field.load(left) as usize] += 1;
        surplus[field.load(right) as usize] -= 1;
    }
    let mut carried = 0;
    let mut moved = 0;
    for bin in surplus {
        carried += bin;
        moved += carried.abs();
    }
    moved as f64 / (surplus.len() * one.elements().len()) as f64
}
