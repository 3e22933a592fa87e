//! Numbers with either decimal mark, and with or without groups of thousands.

use ddpipe_plugin::prelude::*;

use super::{Sheet, TextColumn, is_missing};

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
pub enum Decimal {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

impl Decimal {
    pub const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    /// This mark and the other.
    fn marks(self) -> (char, char) {
        if self == Self::Point { ('.', ',') } else { (',', '.') }
    }
}

/// A cell's number. `12%` is 0.12, and NaN and infinity count as numbers.
pub fn parse(cell: &str, decimal: Decimal) -> Option<f64> {
    let (mark, other) = decimal.marks();
    let plain = match decimal {
        Decimal::Point => cell.parse().ok(),
        Decimal::Comma if cell.contains('.') => None,
        Decimal::Comma => cell.replace(',', ".").parse().ok(),
    };
    if plain.is_some() {
        return plain;
    }
    // The typographic minus sign.
    let cell = cell.replace('−', "-");
    let (cell, exponent) = cell.strip_suffix('%').map_or((&*cell, ""), |cell| (cell.trim_end(), "e-2"));
    let (sign, cell) = cell.strip_prefix('-').map_or(("", cell), |cell| ("-", cell));
    let (whole, fraction) =
        cell.split_once(mark).map_or((cell, String::new()), |(whole, fraction)| (whole, format!(".{fraction}")));
    let groups: Vec<&str> = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    let digits = |group: &&str| group.bytes().all(|byte| byte.is_ascii_digit());
    let grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3)
        && groups.iter().all(digits);
    if groups.len() > 1 && !grouped {
        return None;
    }
    format!("{sign}{}{fraction}{exponent}", groups.concat()).parse().ok()
}

/// A file's decimal mark, and why it was taken to be that.
pub struct Notation {
    pub decimal: Decimal,
    reason: String,
}

impl Sheet<'_> {
    /// Goes by the first cell of these columns that can be read in only one way.
    pub fn notation(&self, places: &[usize]) -> Result<Notation> {
        if let Some(decimal) = self.spelling.decimal {
            return Ok(Notation { decimal, reason: "as `decimal` says".to_owned() });
        }
        let mut ambiguous = None;
        for column in places.iter().map(|&place| &self.columns[place]) {
            for (row, cell) in column.cells().enumerate().filter(|(_, cell)| cell.contains(['.', ','])) {
                let decimal = match Decimal::BOTH.map(|decimal| parse(cell, decimal)) {
                    [Some(_), None] => Decimal::Point,
                    [None, Some(_)] => Decimal::Comma,
                    // Between commas, nobody means a thousand by 1.000.
                    [Some(_), Some(_)] if self.delimiter == b',' && !cell.contains(',') => Decimal::Point,
                    [Some(point), Some(comma)] => {
                        ambiguous = ambiguous.or(Some((column, row, point, comma)));
                        continue;
                    }
                    [None, None] => continue,
                };
                let reason = format!(
                    "since {} in row {}; correct one, or set `decimal`",
                    self.quote(column, row),
                    self.line(row)
                );
                return Ok(Notation { decimal, reason });
            }
        }
        let Some((column, row, point, comma)) = ambiguous else {
            return Ok(Notation { decimal: Decimal::Point, reason: "by default".to_owned() });
        };
        let cause = format!(", which may mean {point} or {comma}; set `decimal` to \".\" or \",\"");
        Err(self.fault(column, row, cause).at("decimal"))
    }

    /// A column's numbers, with NaN for those missing. `advice` says what to do about text.
    pub fn numbers(&self, column: &TextColumn, notation: &Notation, advice: &str) -> Result<Vec<f64>> {
        let Notation { decimal, reason } = notation;
        let number = |(row, cell): (usize, &str)| match parse(cell, *decimal) {
            Some(number) => Ok(number),
            None if is_missing(cell) => Ok(f64::NAN),
            None if Decimal::BOTH.iter().any(|&other| parse(cell, other).is_some()) => {
                let cause = format!(", but the decimal mark is `{}`, {reason}", decimal.marks().0);
                Err(self.fault(column, row, cause))
            }
            None => Err(self.fault(column, row, format!(", which isn't a number; {advice}"))),
        };
        column.cells().enumerate().map(number).collect()
    }
}
