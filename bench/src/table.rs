//! Prints Markdown tables a row at a time, so that a long run shows its progress.

const NAME_WIDTH: usize = 16;
const FIGURE_WIDTH: usize = 7;
const MAX_DECIMALS: f64 = 4.0;

pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    /// Prints the heading. The first column holds names, and the rest figures.
    pub fn start(headings: Vec<String>) -> Self {
        let mut widths: Vec<_> =
            headings.iter().map(|heading| heading.len().max(FIGURE_WIDTH)).collect();
        widths[0] = NAME_WIDTH;
        let table = Self { widths };
        println!();
        table.row(&headings);
        let rules: String =
            table.widths[1..].iter().map(|width| format!("{}:|", "-".repeat(width + 1))).collect();
        println!("|{}|{rules}", "-".repeat(table.widths[0] + 2));
        table
    }

    /// Missing cells at the end are left blank.
    pub fn row(&self, cells: &[String]) {
        for (column, &width) in self.widths.iter().enumerate() {
            let cell = cells.get(column).map_or("", String::as_str);
            match column {
                0 => print!("| {cell:width$} |"),
                _ => print!(" {cell:>width$} |"),
            }
        }
        println!();
    }
}

/// Three significant digits, or a dash where there is no figure.
pub fn figure(value: Option<f64>) -> String {
    match value {
        Some(value) if value > 0.0 => {
            let leading_place = value.log10().floor();
            let decimals = (2.0 - leading_place).clamp(0.0, MAX_DECIMALS) as usize;
            format!("{value:.decimals$}")
        }
        Some(_) => "0".into(),
        None => "-".into(),
    }
}

/// None if there is no value, or one is missing.
pub fn geometric_mean(values: impl ExactSizeIterator<Item = Option<f64>>) -> Option<f64> {
    let count = values.len();
    let sum: f64 = values.map(|value| value.map(f64::ln)).sum::<Option<f64>>()?;
    (count > 0).then(|| (sum / count as f64).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mean_does_not_hide_a_failed_workload() {
        assert_eq!(figure(geometric_mean([Some(2.0), Some(8.0)].into_iter())), "4.00");
        assert_eq!(geometric_mean([Some(2.0), None].into_iter()), None);
    }
}
