//! Finds the separator, the header and the rows.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use csv::{Reader, ReaderBuilder, StringRecord};
use ddpipe_plugin::prelude::*;

use super::{Decimal, Sheet, Spelling, TextColumn, gist, parse};
use crate::files::{self, bad, unreadable};

/// Two files' cells can be counted in 32 bits.
const MAX_BYTES: u64 = (1 << 31) - 1;
const MAX_COLUMNS: usize = 100_000;
/// How many rows, not counting empty ones, are searched for the header.
const HEADER_WITHIN: usize = 50;
const DELIMITERS: [u8; 4] = *b",;\t|";

/// The rows of a file that aren't empty.
struct Rows<'a> {
    text: &'a str,
    reader: Reader<&'a [u8]>,
    /// The current row, and the text that it was read from.
    record: StringRecord,
    source: &'a str,
    /// The line on which the current row starts, and the offset up to which lines are counted.
    line: u32,
    counted: usize,
}

impl<'a> Rows<'a> {
    fn new(text: &'a str, delimiter: u8) -> Self {
        let mut builder = ReaderBuilder::new();
        let reader = builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
        Self { text, reader, record: StringRecord::new(), source: "", line: 1, counted: 0 }
    }

    fn advance(&mut self) -> bool {
        loop {
            let start = self.reader.position().byte() as usize;
            // Reading can't fail: the text is in memory, is UTF-8, and may have rows of any length.
            if !self.reader.read_record(&mut self.record).unwrap_or(false) {
                return false;
            }
            let end = self.reader.position().byte() as usize;
            self.source = self.text[start..end].trim_start_matches(['\r', '\n']);
            let start = end - self.source.len();
            self.line += line_ends(&self.text.as_bytes()[self.counted..start]);
            self.counted = start;
            if self.cells().any(|cell| !cell.is_empty()) {
                return true;
            }
        }
    }

    fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().map(|cell| {
            // After a space, quotes stay in the cell.
            let spaced = cell.strip_prefix(' ').and_then(|cell| cell.trim().strip_prefix('"')?.strip_suffix('"'));
            spaced.unwrap_or(cell).trim()
        })
    }

    fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.is_empty()).count()
    }

    /// Such a quote would swallow the rows below.
    fn has_open_quote(&self) -> bool {
        self.source.contains('"')
            && self.source.trim_end().contains(['\r', '\n'])
            && self.source.matches('"').count() % 2 == 1
    }
}

fn line_ends(bytes: &[u8]) -> u32 {
    let ends_line =
        |&(place, &byte): &(usize, &u8)| byte == b'\n' || byte == b'\r' && bytes.get(place + 1) != Some(&b'\n');
    bytes.iter().enumerate().filter(ends_line).count() as u32
}

/// The start of a user's text, with no control characters.
pub fn excerpt(text: &str) -> String {
    let show = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    let start: String = text.chars().take(60).map(show).collect();
    start + if text.chars().nth(60).is_some() { "…" } else { "" }
}

pub fn unknown(path: &Path, name: &str, known: impl Iterator<Item = impl AsRef<str>>) -> Error {
    let known = known.take(1000).map(|name| excerpt(name.as_ref()));
    Error::input(format!("{}: {}", path.display(), Error::unknown("column", name, known)))
}

/// The separator and the line under which the fullest row has a column named `anchor`.
fn find_header(path: &Path, text: &str, anchor: &str, given: Option<u32>) -> Result<(u8, u32)> {
    let wanted = gist(anchor);
    let mut best: Option<((bool, usize), u8, u32, StringRecord)> = None;
    for delimiter in DELIMITERS {
        let (mut rows, mut searched) = (Rows::new(text, delimiter), 0);
        while rows.advance() && given.map_or(searched < HEADER_WITHIN, |line| rows.line <= line) {
            searched += 1;
            if given.is_some_and(|line| rows.line != line) {
                continue;
            }
            let is_anchor = |cell: &str| cell.len() <= 4 * anchor.len() + 4 && gist(cell) == wanted;
            // pandas leaves its first column unnamed, which mustn't let a row with a label like `anchor` win.
            let unnamed = usize::from(rows.cells().next() == Some(""));
            let merit = (rows.cells().any(is_anchor), rows.filled() + unnamed);
            if best.as_ref().is_none_or(|(other, ..)| merit > *other) {
                best = Some((merit, delimiter, rows.line, rows.cells().collect()));
            }
        }
    }
    match (best, given) {
        (Some(((true, _), delimiter, line, _)), _) => Ok((delimiter, line)),
        (Some((.., names)), _) => Err(unknown(path, anchor, names.iter())),
        (None, Some(line)) => Err(bad(path, format!("has nothing in row {line}"))),
        (None, None) => Err(bad(path, "is empty")),
    }
}

fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    match files::open(path, MAX_BYTES)?.read_to_string(&mut text) {
        Ok(_) => Ok(text),
        Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
            Err(bad(path, "isn't UTF-8 text; save it as \"CSV UTF-8\""))
        }
        Err(error) => Err(unreadable(path, error)),
    }
}

impl<'a> Sheet<'a> {
    /// Reads the table whose header has a column named `anchor`.
    pub fn read(path: &Path, anchor: &str, spelling: &'a Spelling) -> Result<Self> {
        let text = read_text(path)?;
        let (delimiter, header) = find_header(path, &text, anchor, spelling.header_row)?;
        let fault = |line: u32, cause: &str| Error::input(format!("{}, row {line}: {cause}", path.display()));

        let (mut rows, mut above) = (Rows::new(&text, delimiter), Vec::new());
        while rows.advance() && rows.line < header {
            if spelling.header_row.is_none()
                && rows.cells().any(|cell| Decimal::BOTH.iter().any(|&mark| parse(cell, mark).is_some()))
            {
                above.push((rows.line, rows.filled()));
            }
        }
        if let Some((line, _)) = above.iter().find(|&&(_, filled)| filled >= rows.filled()) {
            let cause = format!(
                "this looks like data, but is above the header; move it, or skip it with `header_row = {header}`"
            );
            return Err(fault(*line, &cause));
        }
        let mut columns = columns(&rows).map_err(|cause| fault(header, &cause))?;
        let (names, width, mut lines) = (rows.record.clone(), columns.len(), Vec::new());
        while rows.advance() {
            if rows.has_open_quote() {
                return Err(fault(rows.line, "a quote is never closed"));
            }
            let count = rows.record.len();
            if count < width || count > width && rows.cells().skip(width).any(|cell| !cell.is_empty()) {
                let hint = if count > width { "; put quotes around a value that holds the separator" } else { "" };
                return Err(fault(
                    rows.line,
                    &format!("the header has {width} columns, but this row has {count}{hint}"),
                ));
            }
            // Files that were joined, or logs that were appended to, repeat the header.
            if !rows.record.iter().eq(&names) {
                columns.iter_mut().zip(rows.cells()).for_each(|(column, cell)| column.push(cell));
                lines.push(rows.line);
            }
        }
        if lines.is_empty() {
            return Err(bad(path, format!("has no rows under its header, row {header}")));
        }
        columns.retain(TextColumn::exists);
        let sheet = Self { columns, files: vec![(path.to_owned(), 0)], lines, delimiter, spelling };
        sheet.refuse_totals()?;
        Ok(sheet)
    }

    /// A spreadsheet's last row of sums would pass for one more example.
    fn refuse_totals(&self) -> Result<()> {
        let last = self.rows() - 1;
        let Some(column) = self.columns.iter().find(|column| !column.cell(last).is_empty()) else { return Ok(()) };
        let label = column.cell(last);
        let says_total = matches!(gist(label).trim_end_matches(':'), "total" | "totals" | "grand total");
        if says_total && !self.spelling.exact_text && column.cells().take(last).all(|cell| cell != label) {
            let cause = ", so this looks like a row of sums; delete it, or set `exact_text = true` if it is data";
            return Err(self.fault(column, last, cause));
        }
        Ok(())
    }
}

/// The header's columns, up to the last that has a name.
fn columns(header: &Rows) -> Result<Vec<TextColumn>, String> {
    if header.record.len() > MAX_COLUMNS {
        return Err(format!("there are more columns than the limit of {MAX_COLUMNS}"));
    }
    let mut seen = HashSet::new();
    if let Some(name) = header.cells().find(|name| !name.is_empty() && !seen.insert(*name)) {
        return Err(format!("two columns are named `{}`", excerpt(name)));
    }
    let named = |name: &str| TextColumn { name: name.to_owned(), ..TextColumn::default() };
    let mut columns: Vec<_> = header.cells().map(named).collect();
    while columns.pop_if(|column| !column.exists()).is_some() {}
    Ok(columns)
}
