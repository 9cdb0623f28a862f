//! Parses the commands that run in order: `RUN`, the clears, `COPY`, `EXPECT` and `REPEAT`.

use anyhow::{Context, Result, ensure};
use ash::vk;

use super::parser::{Kind, Parser, not_implemented};
use super::words;
use crate::amber::script::{
    ClearValue, Command, Comparator, Draw, Expectation, Likeness, Tolerance, Work,
};

/// Far above any real grid, and small enough that its vertices fit in memory.
const MAX_GRID_CELLS: u64 = 1 << 22;

const COMPARATORS: [(&str, Comparator); 6] = [
    ("EQ", Comparator::Equal),
    ("NE", Comparator::NotEqual),
    ("LT", Comparator::Less),
    ("LE", Comparator::LessOrEqual),
    ("GT", Comparator::Greater),
    ("GE", Comparator::GreaterOrEqual),
];

impl Parser<'_> {
    pub(super) fn command(&mut self, word: &str) -> Result<Command> {
        Ok(match word {
            "RUN" => self.run()?,
            "CLEAR" => Command::Clear(self.graphics_pipeline()?),
            "CLEAR_COLOR" | "CLEAR_DEPTH" | "CLEAR_STENCIL" => {
                let pipeline = self.graphics_pipeline()?;
                let mut byte = || self.words.integer();
                let value = match word {
                    "CLEAR_COLOR" => ClearValue::Color([byte()?, byte()?, byte()?, byte()?]),
                    "CLEAR_STENCIL" => ClearValue::Stencil(byte()?),
                    _ => ClearValue::Depth(self.words.float()?),
                };
                Command::SetClearValue(pipeline, value)
            }
            "COPY" => {
                let from = self.find(Kind::Buffer)?;
                self.words.keyword("TO")?;
                let to = self.find(Kind::Buffer)?;
                ensure!(from != to, "a buffer cannot be copied to itself");
                Command::Copy { from, to }
            }
            "EXPECT" => Command::Expect(self.find(Kind::Buffer)?, self.expectation()?),
            "REPEAT" => {
                let count = self.words.positive()?;
                let mut commands = Vec::new();
                while let Some(word) = self.words.next_in("REPEAT")? {
                    ensure!(word != "REPEAT", "REPEAT cannot be nested");
                    commands.push((self.words.line(), self.command(word)?));
                    self.words.end_statement()?;
                }
                Command::Repeat(count, commands)
            }
            other => return Err(not_implemented("a command", other)),
        })
    }

    fn graphics_pipeline(&mut self) -> Result<usize> {
        let index = self.find(Kind::Pipeline)?;
        let pipeline = &self.script.pipelines[index];
        ensure!(!pipeline.is_compute, "`{}` is not a graphics pipeline", pipeline.name);
        Ok(index)
    }

    fn run(&mut self) -> Result<Command> {
        let timed = self.words.accept("TIMED_EXECUTION");
        let pipeline = self.find(Kind::Pipeline)?;
        let work = if self.script.pipelines[pipeline].is_compute {
            let mut count = || self.words.integer();
            Work::Dispatch([count()?, count()?, count()?])
        } else {
            Work::Draw(match self.words.word("DRAW_RECT, DRAW_GRID or DRAW_ARRAY")? {
                "DRAW_RECT" => self.rectangle(false)?,
                "DRAW_GRID" => self.rectangle(true)?,
                "DRAW_ARRAY" => self.array()?,
                other => return Err(not_implemented("a way to draw", other)),
            })
        };
        Ok(Command::Run { pipeline, work, timed })
    }

    fn rectangle(&mut self, is_grid: bool) -> Result<Draw> {
        let words = &mut self.words;
        let position = [words.keyword("POS")?.float()?, words.float()?];
        let size = [words.keyword("SIZE")?.float()?, words.float()?];
        let mut cells = None;
        if is_grid {
            let [columns, rows] = [words.keyword("CELLS")?.positive()?, words.positive()?];
            ensure!(
                u64::from(columns) * u64::from(rows) <= MAX_GRID_CELLS,
                "a grid may have at most {MAX_GRID_CELLS} cells"
            );
            cells = Some([columns, rows]);
        }
        Ok(Draw::Rectangle { position, size, cells })
    }

    fn array(&mut self) -> Result<Draw> {
        let words = &mut self.words;
        let topologies =
            (0..=vk::PrimitiveTopology::PATCH_LIST.as_raw()).map(vk::PrimitiveTopology::from_raw);
        let topology = words.keyword("AS")?.vulkan("a topology", topologies)?;
        let mut indexed = false;
        let mut first = 0;
        let mut count = None;
        let mut first_instance = 0;
        let mut instances = 1;
        while let Some(word) = words.next() {
            match word {
                "INDEXED" => indexed = true,
                "START_IDX" => first = words.integer()?,
                "COUNT" => count = Some(words.integer()?),
                "START_INSTANCE" => first_instance = words.integer()?,
                "INSTANCE_COUNT" => instances = words.integer()?,
                other => return Err(not_implemented("a DRAW_ARRAY option", other)),
            }
        }
        Ok(Draw::Array { topology, indexed, first, count, first_instance, instances })
    }

    fn expectation(&mut self) -> Result<Expectation> {
        let form = self.words.word("IDX or a way to compare buffers")?;
        let likeness: fn(f64) -> Likeness = match form {
            "IDX" => return self.indexed_expectation(),
            "EQ_BUFFER" => {
                return Ok(Expectation::Buffer(self.find(Kind::Buffer)?, Likeness::Equal));
            }
            "RMSE_BUFFER" => Likeness::RootMeanSquare,
            "EQ_HISTOGRAM_EMD_BUFFER" => Likeness::EarthMoversDistance,
            other => return Err(not_implemented("a form of EXPECT", other)),
        };
        let other = self.find(Kind::Buffer)?;
        let tolerance = self.words.keyword("TOLERANCE")?.number()?.as_float();
        Ok(Expectation::Buffer(other, likeness(tolerance)))
    }

    fn indexed_expectation(&mut self) -> Result<Expectation> {
        let x: u32 = self.words.integer()?;
        if self.words.at_number() {
            let words = &mut self.words;
            let position = [x, words.integer()?];
            let size = [words.keyword("SIZE")?.positive()?, words.positive()?];
            let channels = words.choice("a colour test", &[("EQ_RGB", 3), ("EQ_RGBA", 4)])?;
            let color = (0..channels).map(|_| words.integer::<u8>());
            return Ok(Expectation::Pixels {
                position,
                size,
                color: color.collect::<Result<_>>()?,
                tolerances: self.tolerances(channels)?,
            });
        }
        let tolerances = self.tolerances(4)?;
        let comparator = self.words.choice("a comparator", &COMPARATORS)?;
        ensure!(
            tolerances.is_empty() || comparator == Comparator::Equal,
            "TOLERANCE goes only with EQ"
        );
        let mut values = vec![self.words.number()?];
        while let Some(word) = self.words.next() {
            values.push(words::number(word)?);
        }
        Ok(Expectation::Values { offset: x as usize, comparator, tolerances, values })
    }

    fn tolerances(&mut self, most: usize) -> Result<Vec<Tolerance>> {
        let words = &mut self.words;
        let mut tolerances = Vec::new();
        if !words.accept("TOLERANCE") {
            return Ok(tolerances);
        }
        while let Some(word) = words.peek()
            && let Ok(number) = words::number(word.trim_end_matches('%'))
        {
            words.next();
            let amount = Some(number.as_float()).filter(|&amount| amount >= 0.0);
            let amount = amount.with_context(|| format!("`{word}` is not a tolerance"))?;
            tolerances.push(if word.ends_with('%') || words.accept("%") {
                Tolerance::Percent(amount)
            } else {
                Tolerance::Absolute(amount)
            });
        }
        ensure!((1..=most).contains(&tolerances.len()), "TOLERANCE takes 1 to {most} numbers");
        Ok(tolerances)
    }
}
