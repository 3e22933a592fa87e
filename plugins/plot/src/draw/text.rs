//! Measures and wraps text, by the widths that Arimo shares with Helvetica and Arial.

use super::shape::{Rect, Shape, Spot};
use crate::chart::Colour;
use crate::font;
use crate::wording::{LOWERED, RAISED};

pub const HEADING: f64 = 9.5;
pub const LABEL: f64 = 9.0;
pub const SMALL: f64 = 8.0;
pub const NOTE: f64 = 7.0;
/// The distance between lines, as a share of the text's size.
pub const LEADING: f64 = 1.25;
/// The size of raised and lowered digits, likewise.
pub const SCRIPT: f64 = 0.72;

fn advance(c: char) -> f64 {
    let script = RAISED.contains(c) || LOWERED.contains(c);
    if script { 0.57 * SCRIPT } else { font::advance(c).unwrap_or(1.0) }
}

pub fn width(text: &str, size: f64) -> f64 {
    text.chars().map(advance).sum::<f64>() * size
}

/// Breaks `text` into at most `most` lines no wider than `room`, with "…" for what doesn't fit.
pub fn wrap(text: &str, size: f64, room: f64, most: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() && lines.len() < most {
        let fitting = |room: f64| {
            let mut used = 0.0;
            let overflows = |&(index, c): &(usize, char)| {
                used += advance(c) * size;
                c == '\n' || index > 0 && used > room
            };
            rest.char_indices().find(overflows).map_or(rest.len(), |(index, _)| index)
        };
        let mut end = fitting(room);
        if end < rest.len() && lines.len() + 1 == most {
            lines.push(format!("{}…", &rest[..fitting(room - width("…", size))]));
            break;
        }
        if end < rest.len() && !rest[end..].starts_with([' ', '\n']) {
            let after_phrase = rest[..end].rfind(", ").map(|comma| comma + 1).filter(|&cut| cut > end / 2);
            end = after_phrase.or(rest[..end].rfind(' ')).unwrap_or(end);
        }
        lines.push(rest[..end].trim_end().to_owned());
        rest = rest[end..].trim_start();
    }
    lines
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Align {
    Start,
    Middle,
    End,
    /// Centred, and reading upwards.
    Upwards,
}

/// One line of text.
#[derive(Clone, Debug)]
pub struct Text {
    pub words: String,
    /// Level with the middle of its digits.
    pub anchor: Spot,
    pub size: f64,
    pub align: Align,
    pub colour: Colour,
    pub bold: bool,
}

impl Text {
    pub fn new(words: impl Into<String>, anchor: Spot, size: f64, align: Align) -> Self {
        Self { words: words.into(), anchor, size, align, colour: Colour::INK, bold: false }
    }

    pub fn coloured(self, colour: Colour) -> Self {
        Self { colour, ..self }
    }

    /// Lines set one after another, of which the first starts at the top of `anchor`.
    pub fn block(lines: &[String], (x, y): Spot, size: f64, align: Align) -> impl Iterator<Item = Self> {
        lines.iter().enumerate().map(move |(index, line)| {
            let offset = (index as f64 + 0.5) * size * LEADING;
            Self::new(line, if align == Align::Upwards { (x + offset, y) } else { (x, y + offset) }, size, align)
        })
    }

    pub fn bounds(&self) -> Rect {
        let ((x, y), length, half) = (self.anchor, width(&self.words, self.size), self.size / 2.0);
        match self.align {
            Align::Start => Rect::new((x, y - half), length, self.size),
            Align::Middle => Rect::new((x - length / 2.0, y - half), length, self.size),
            Align::End => Rect::new((x - length, y - half), length, self.size),
            Align::Upwards => Rect::new((x - half, y - length / 2.0), self.size, length),
        }
    }
}

impl From<Text> for Shape {
    fn from(text: Text) -> Self {
        Self::Text(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_break_between_phrases_and_where_typed() {
        assert_eq!(wrap("cnn5, width 8, 20% label noise", 10.0, 100.0, 3), ["cnn5, width 8,", "20% label noise"]);
        assert_eq!(wrap("one\r\ntwo", 10.0, 100.0, 3), ["one", "two"]);
    }

    #[test]
    fn what_does_not_fit_ends_in_an_ellipsis() {
        // A λ is half as wide as an ellipsis, which is as wide as the size.
        assert_eq!(wrap(&"λ".repeat(99), 10.0, 31.0, 2), ["λλλλλλ", "λλλλ…"]);
    }
}
